#include "launcher/build/context.h"

#include "common/path.h"
#include "launcher/base/scratch.h"
#include "launcher/build/archiver.h"
#include "launcher/secrets/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct context {
	int root;
	strings names; /* as it was given, and without symlinks */
	ignore_rules rules;
};

/* Of the gathering that is under way. */
static const struct context *walked;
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

char *context_read_file(const struct context *context, const char *path, size_t limit, size_t *size)
{
	const strings names = context ? context->names : (strings){ 0 };
	const char *whole = context ? absolute(path) : NULL, *inside = NULL;

	EACH(name, names)
		inside = inside ? inside : path_within(whole, *name);
	if (!inside)
		return launcher_read_file(path, limit, size);

	struct open_how how = { .flags = LAUNCHER_READ_FLAGS, .resolve = RESOLVE_IN_ROOT };
	OWNED_FD int fd = (int)syscall(SYS_openat2, context->root, inside, &how, sizeof how);

	if (fd < 0 && errno == ENOENT && access(path, F_OK) == 0)
		die(ERROR_BAD_DOCKERFILE,
		    "%.300s leads out of the build's directory by a symlink; put a copy there, or "
		    "name a Dockerfile's own place with -f",
		    path);
	return launcher_read_opened(fd, limit, size);
}

static bool read_rules(struct context *context, const char *path)
{
	size_t size;
	const char *text = context_read_file(context, path, MIB, &size);

	/* To go on without them could put in the image what they were to keep out. */
	if (!text && errno != ENOENT)
		die(ERROR_BAD_DOCKERFILE, "cannot read %s: %s; mend or remove it", path,
		    strerror(errno));

	const strings lines = text ? dockerfile_lines(path, text, size) : (strings){ 0 };

	EACH(line, lines)
		if (**line != '#' && !ignore_add(memory, &context->rules, launcher_trim(*line)))
			die(ERROR_BAD_DOCKERFILE,
			    "%.300s: line %td: '%.200s' is no pattern; close each [, or put \\ "
			    "before a plain one",
			    path, line - lines.v + 1, *line);
	return text != NULL;
}

const struct context *context_open(const char *directory, const char *dockerfile)
{
	struct context *context = arena_alloc(memory, sizeof *context);
	char real[PATH_MAX];

	if ((context->root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		die(ERROR_BAD_USAGE, "cannot build from %.300s: %s; give a local directory",
		    directory, strerror(errno));
	strings_add(memory, &context->names, absolute(directory));
	if (realpath(directory, real))
		strings_add(memory, &context->names, arena_string(memory, real));
	if (!dockerfile || !read_rules(context, format("%s.dockerignore", dockerfile)))
		read_rules(context, format("%s/.dockerignore", directory));
	return context;
}

void context_search_with(const struct secret_search *given)
{
	blank_search = *given;
}

static const char *without_held_values(const char *path, int fd)
{
	if (!secret_file_has_name(basename(path)))
		return NULL;

	const char *whole = format("%s/%s", walked->names.v[walked->names.n - 1], path);

	return secret_file_is(whole) ? secrets_examine_file(&search, whole, fd) : NULL;
}

static void write_all(const struct input *input, struct gathering gathering)
{
	struct problem problem;

	walked = input->context;
	search = blank_search;
	gathering.writer.problem = &problem;
	gathering.root = walked ? walked->root : -1;
	gathering.ignored = walked ? walked->rules : (ignore_rules){ 0 };
	gathering.replace = without_held_values;

	bool ok = layer_gather(&gathering, &input->selection);

	EACH(text, input->texts)
		ok = ok &&
		     layer_write(&gathering.writer,
				 (struct layer_item){ LAYER_FILE, S_IFREG | 0644,
						      .modified = clock_wall() / SECOND,
						      .size = strlen(text->value),
						      .path = text->name },
				 -1) &&
		     layer_write_bytes(&gathering.writer, text->value, strlen(text->value));
	if (!ok || !layer_write(&gathering.writer, (struct layer_item){ LAYER_END }, -1))
		dockerfile_refuse(input->line, "%s", problem.message);
	if (!gathering.sources && !input->texts.n && gathering.writer.fd >= 0)
		text_say("warning: %s: line %zu: nothing matches, so nothing is copied",
			 dockerfile_name, input->line);
}

static void add_to_digest(const void *data, size_t size)
{
	crypto_generichash_update(&digest, data, size);
}

const char *context_digest(const struct input *input)
{
	uint8_t hash[crypto_generichash_BYTES];

	/* This chooses the fastest form of the hash for the processor. */
	if (sodium_init() < 0)
		die(ERROR_CANNOT_RUN, "cannot find a source of randomness; tell the administrator");
	crypto_generichash_init(&digest, NULL, 0, sizeof hash);
	write_all(input, (struct gathering){ { -1, add_to_digest } });
	crypto_generichash_final(&digest, hash, sizeof hash);
	return sodium_bin2hex(arena_alloc(memory, 2 * sizeof hash), 2 * sizeof hash + 1, hash,
			      sizeof hash);
}

void context_gather(struct input *input)
{
	input->stream = scratch_file();
	write_all(input, (struct gathering){ { input->stream },
					     .unpack = input->unpacks ? archiver_unpack : NULL });
	if (search.not_held.n)
		text_say("the step gets a placeholder for %s; that works in a sandbox to which "
			 "the same credential is forwarded with -e",
			 strings_join(memory, search.not_held, ", "));
	input->secrets = (struct protection){ .secrets = search.found,
					      .search = search.stopped_short ? SEARCH_STOPPED_SHORT
									     : SEARCH_WHOLE };
	/* Otherwise the cache would have these files under the key of others. */
	if (!streq(context_digest(input), input->digest))
		die(ERROR_BUILD_FAILED,
		    "%.200s: line %zu: its files have changed since the build began; build again, "
		    "with those that keep changing in .dockerignore",
		    dockerfile_name, input->line);
}
