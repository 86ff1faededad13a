#include "launcher/build/remote.h"

#include "launcher/base/digest.h"
#include "launcher/base/program.h"
#include "launcher/base/scratch.h"
#include "launcher/build/archiver.h"
#include "launcher/build/toolbox.h"

#include <errno.h>
#include <sodium.h>
#include <sys/stat.h>

#define COMMIT_DIGITS 40
/* BuildKit's name for the file of a URL with no path. */
#define UNNAMED "__unnamed__"
#define DOWNLOAD "download"

/*
 * Takes the URL, the ref and the URL without its login, and prints the commit. The .git directory
 * may go into the image, and a relative submodule has its parent's login.
 */
static const char checkout[] = "git -c init.defaultBranch=main init -q --template=\n"
			       "git remote add origin \"$1\"\n"
			       "git fetch -q --depth=1 origin \"$2\"\n"
			       "git checkout -q FETCH_HEAD\n"
			       "[ ! -e .gitmodules ] ||\n"
			       "  git submodule -q update --init --recursive --depth=1\n"
			       "git remote set-url origin \"$3\"\n"
			       "[ ! -e .gitmodules ] || git submodule -q sync --recursive\n"
			       "git rev-parse HEAD";

const char *remote_pinned_digest(const struct remote *remote)
{
	if (strlen(remote->checksum) >= COMMIT_DIGITS)
		return remote->checksum;
	return !*remote->checksum && text_made_of(remote->ref, HEX_DIGITS) &&
			       strlen(remote->ref) == COMMIT_DIGITS
		       ? remote->ref
		       : NULL;
}

static const char *without_login(const char *url)
{
	const char *host = strstr(url, "://") + 3, *at = memrchr(host, '@', strcspn(host, "/?"));

	return at ? format("%.*s%s", (int)(host - url), url, at + 1) : url;
}

static void check_digest(const struct input *input)
{
	if (!text_after(input->digest, input->remote->checksum))
		die(ERROR_BUILD_FAILED,
		    "%.200s: line %zu: what was fetched is %s%s, and not what --checksum says; "
		    "find out why, before you change that",
		    dockerfile_name, input->line,
		    input->remote->is_repository ? "at " : HASH_PREFIX, input->digest);
}

static void fetch_repository(struct runner *runner, const struct step *step, struct input *input)
{
	const struct remote *remote = input->remote;
	struct task task = toolbox_task(program_words(
		WORDS("/bin/sh", "-ec", checkout, "sh", remote->url,
		      *remote->ref ? remote->ref : "HEAD", without_login(remote->url)),
		NULL));
	struct selection selection = { .is_literal = true };
	OWNED_FD int said = scratch_file();
	char commit[HASH_TEXT_SIZE] = "";

	/* git finds a held one by itself. */
	EACH(variable, runner->forwarded)
		if (held_named(runner->profile->held, variable->name))
			*PUSH(memory, task.command.env) = *variable;
	task.output = &said;
	runner_run(runner, step, task);
	(void)!pread(said, commit, sizeof commit - 1, 0);
	input->digest = arena_copy(memory, commit, strspn(commit, HEX_DIGITS));
	check_digest(input);
	strings_add(memory, &selection.sources,
		    format(TOOLBOX_WORKDIR "/%s", remote->subdirectory));
	EACH(rule, input->selection.excludes)
		strings_add(memory, &selection.excludes, *rule);
	if (!remote->keeps_git_directory)
		strings_add(memory, &selection.excludes, "**/.git");
	input->stream = runner_gather(runner, step, selection);
}

/* The last part of the URL's path, decoded. */
static const char *file_name(const char *url)
{
	const char *host = strstr(url, "://") + 3, *path = host + strcspn(host, "/?");
	char *name = arena_copy(memory, path, strcspn(path, "?")), *out = name;

	for (const char *at = name; *at; at++) {
		uint8_t byte = 0;
		const bool is_encoded =
			*at == '%' && strnlen(at, 3) == 3 &&
			sodium_hex2bin(&byte, 1, at + 1, 2, NULL, NULL, NULL) == 0 && byte;

		*out++ = (char)(is_encoded ? byte : (uint8_t)*at);
		at += is_encoded ? 2 : 0;
	}
	*out = 0;
	name = layer_clean_path(memory, name);
	return *name ? basename(name) : UNNAMED;
}

/* Takes the one file out of its stream, and returns its digest. */
static const char *take_file(int stream, struct layer_item *item, int file)
{
	static uint8_t piece[128 * KIB];
	crypto_hash_sha256_state state;
	bool ok = lseek(stream, 0, SEEK_SET) == 0 && layer_read(memory, stream, item);

	crypto_hash_sha256_init(&state);
	for (uint64_t left = item->size, size; ok && left; left -= size) {
		size = left < sizeof piece ? left : sizeof piece;
		ok = layer_read_bytes(stream, piece, size) &&
		     !(errno = -fd_write_all(file, piece, size));
		crypto_hash_sha256_update(&state, piece, size);
	}
	if (!ok)
		die(ERROR_OUTPUT_FAILED,
		    "cannot hold the file (%s); make room in TMPDIR or /var/tmp", strerror(errno));
	lseek(file, 0, SEEK_SET);
	return hash_digits(digest_finish(memory, &state));
}

static void fetch_file(struct runner *runner, const struct step *step, struct input *input)
{
	const char *download = TOOLBOX_WORKDIR "/" DOWNLOAD, *name = file_name(input->remote->url);

	runner_run(runner, step,
		   toolbox_task(program_words(
			   WORDS("curl", "-fsSLRg", "--proto", "=http,https", "--max-filesize",
				 format("%ju", (uintmax_t)runner->profile->own_images.size), "-o",
				 DOWNLOAD, input->remote->url),
			   NULL)));

	OWNED_FD int stream = runner_gather(runner, step, (struct selection){ { &download, 1 } });
	OWNED_FD int file = scratch_file();
	struct problem problem;
	struct layer_item item = { 0 };

	input->digest = take_file(stream, &item, file);
	check_digest(input);
	input->stream = scratch_file();

	const struct layer_writer writer = { input->stream, .problem = &problem };
	const int unpacked = input->unpacks ? archiver_unpack(&writer, file, name) : 0;

	item = (struct layer_item){ LAYER_FILE, S_IFREG | 0600, .modified = item.modified,
				    .size = item.size, .path = name };
	if (unpacked < 0 || (!unpacked && !layer_write(&writer, item, file)) ||
	    !layer_write(&writer, (struct layer_item){ LAYER_END }, -1))
		dockerfile_refuse(input->line, "%s", problem.message);
}

void remote_fetch(struct runner *runner, const struct step *step, struct input *input)
{
	const bool is_repository = input->remote->is_repository;

	toolbox_start(runner, step, is_repository ? TOOL_GIT : TOOL_CURL);
	(is_repository ? fetch_repository : fetch_file)(runner, step, input);
	runner_stop(runner);
}
