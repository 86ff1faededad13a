#include "launcher/build/context.h"

#include "common/path.h"
#include "launcher/build/archive.h"
#include "launcher/build/ignore.h"
#include "launcher/secrets/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int root = -1;
static strings root_names; /* as it was given, and without symlinks */
static ignore_rules rules;
static crypto_generichash_state digest;
static struct secret_search blank_search, search;

/* By its words alone, with no look at symlinks. */
static const char *absolute(const char *path)
{
	char here[PATH_MAX];

	if (*path != '/' && !getcwd(here, sizeof here))
		die(ERROR_BAD_USAGE, "cannot tell the current directory: %s; change to another",
		    strerror(errno));
	return format("/%s",
		      layer_clean_path(memory, *path == '/' ? path : format("%s/%s", here, path)));
}

char *context_read_file(const char *path, size_t limit, size_t *size)
{
	const char *whole = root_names.n ? absolute(path) : NULL, *inside = NULL;

	EACH(name, root_names)
		inside = inside ? inside : path_within(whole, *name);
	if (!inside)
		return launcher_read_file(path, limit, size);

	struct open_how how = { .flags = LAUNCHER_READ_FLAGS, .resolve = RESOLVE_IN_ROOT };
	OWNED_FD int fd = (int)syscall(SYS_openat2, root, inside, &how, sizeof how);

	if (fd < 0 && errno == ENOENT && access(path, F_OK) == 0)
		die(ERROR_BAD_DOCKERFILE,
		    "%.300s leads out of the build's directory by a symlink; put a copy there, or "
		    "name a Dockerfile's own place with -f",
		    path);
	return launcher_read_opened(fd, limit, size);
}

static bool read_rules(const char *path)
{
	size_t size;
	const char *text = context_read_file(path, MIB, &size);

	/* To go on without them could put in the image what they were to keep out. */
	if (!text && errno != ENOENT)
		die(ERROR_BAD_DOCKERFILE, "cannot read %s: %s; mend or remove it", path,
		    strerror(errno));
	if (text)
		rules = ignore_parse(path, text, size);
	return text != NULL;
}

void context_open(const char *directory, const char *dockerfile)
{
	char real[PATH_MAX];

	if ((root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		die(ERROR_BAD_USAGE, "cannot build from %.300s: %s; give a local directory",
		    directory, strerror(errno));
	strings_add(memory, &root_names, absolute(directory));
	if (realpath(directory, real))
		strings_add(memory, &root_names, arena_string(memory, real));
	if (!dockerfile || !read_rules(format("%s.dockerignore", dockerfile)))
		read_rules(format("%s/.dockerignore", directory));
}

static enum verdict judge(const char *path)
{
	return ignore_judge(rules, path);
}

void context_search_with(const struct secret_search *given)
{
	blank_search = *given;
}

static const char *without_held_values(const char *path, int fd)
{
	if (!secret_file_has_name(basename(path)))
		return NULL;

	const char *whole = format("%s/%s", root_names.v[root_names.n - 1], path);

	return secret_file_is(whole) ? secrets_examine_file(&search, whole, fd) : NULL;
}

static void write_all(const struct step *step, struct gathering gathering)
{
	struct problem problem;
	bool ok = true;

	gathering.writer.problem = &problem;
	gathering.root = root;
	gathering.judge = judge;
	gathering.replace = without_held_values;
	search = blank_search;
	EACH(source, step->sources)
		ok = ok && layer_gather(&gathering, *source);
	EACH(text, step->texts)
		ok = ok &&
		     layer_write(&gathering.writer,
				 (struct layer_item){ LAYER_FILE, S_IFREG | 0644,
						      .modified = clock_wall() / SECOND,
						      .size = strlen(text->value),
						      .path = text->name },
				 -1) &&
		     layer_write_bytes(&gathering.writer, text->value, strlen(text->value));
	if (!ok || !layer_write(&gathering.writer, (struct layer_item){ LAYER_END }, -1))
		dockerfile_refuse(step->line, "%s", problem.message);
	if (!gathering.sources && !step->texts.n && gathering.writer.fd >= 0)
		text_say("warning: %s: line %zu: nothing matches, so nothing is copied",
			 dockerfile_name, step->line);
}

static void add_to_digest(const void *data, size_t size)
{
	crypto_generichash_update(&digest, data, size);
}

const char *context_digest(const struct step *step)
{
	uint8_t hash[crypto_generichash_BYTES];

	/* This chooses the fastest form of the hash for the processor. */
	if (sodium_init() < 0)
		die(ERROR_CANNOT_RUN, "cannot find a source of randomness; tell the administrator");
	crypto_generichash_init(&digest, NULL, 0, sizeof hash);
	write_all(step, (struct gathering){ { -1, add_to_digest } });
	crypto_generichash_final(&digest, hash, sizeof hash);
	return sodium_bin2hex(arena_alloc(memory, 2 * sizeof hash), 2 * sizeof hash + 1, hash,
			      sizeof hash);
}

struct protection context_write(const struct step *step, int fd)
{
	write_all(step,
		  (struct gathering){ { fd }, .unpack = step->unpacks ? archive_unpack : NULL });
	if (search.not_held.n)
		text_say("the image gets a placeholder for %s; that works in a sandbox to which "
			 "the same credential is forwarded with -e",
			 strings_join(memory, search.not_held, ", "));
	return (struct protection){ .secrets = search.found,
				    .search = search.stopped_short ? SEARCH_STOPPED_SHORT
								   : SEARCH_WHOLE };
}

int context_spool(void)
{
	const char *directory =
		launcher_variable("TMPDIR") ? launcher_variable("TMPDIR") : "/var/tmp";
	char *path = format("%s/gangway-build-XXXXXX", directory);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		die(ERROR_OUTPUT_FAILED,
		    "cannot make a file in %s: %s; set TMPDIR to another place", directory,
		    strerror(errno));
	unlink(path);
	return fd;
}
