/* gangway-archive: the commands of gangway-docker that take libarchive, and what a build asks of
 * it. */
#include "common/directory.h"
#include "launcher/archive/loading.h"
#include "launcher/archive/push.h"
#include "launcher/archive/registry.h"
#include "launcher/archive/tar.h"
#include "launcher/archive/writer.h"
#include "launcher/build/archiver.h"
#include "launcher/build/export.h"
#include "launcher/docker/docker.h"
#include "launcher/output/file.h"
#include "launcher/requests/images.h"
#include "launcher/streams/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char help[] =
	"Usage: gangway-docker save [-o FILE] IMAGE...\n"
	"       gangway-docker load [-i FILE]\n"
	"       gangway-docker push [-a] [-q] NAME[:TAG]\n"
	"       gangway-docker login [-u USER] [--password-stdin] [REGISTRY]\n"
	"       gangway-docker logout [REGISTRY]\n"
	"Takes your own images out and in, through sandboxes, under the policy and on record.\n";

static struct runner runner;
static bool is_quiet;

static void tell(const char *line)
{
	if (!is_quiet)
		puts(printable(line));
	fflush(stdout);
}

static void read_platform_or_reject(struct args *args)
{
	const char *platform = "";

	if (!args_text(args, "platform", 0, &platform))
		docker_reject(args);
	docker_check_platform(platform);
}

/* Only its owner reads it, as with Docker, since it may hold anything. */
static struct output_file begin_archive(const char *path)
{
	return output_begin(path, 0600);
}

static int save(struct args *args)
{
	const char *path = "-";

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "output", 'o', &path))
			read_platform_or_reject(args);
	args_expect(args, 1, SIZE_MAX, "an image");
	if (streq(path, "-") && isatty(STDOUT_FILENO))
		args_complain(args, "an archive is not for a terminal; give -o FILE");
	runner_prepare_plain(&runner);
	runner_open(&runner);

	const packed_list images =
		packing_pack_all(&runner, args->operands, export_destination_of(path));
	struct output_file file = begin_archive(path);
	struct problem problem;

	if (!packing_write_archive(images, fileno(file.stream), &problem))
		output_abandon(&file, &problem);
	output_finish(&file);
	return 0;
}

static int load(struct args *args)
{
	const char *path = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "input", 'i', &path) &&
		    !args_flag(args, "quiet", 'q', &(bool){ false }))
			read_platform_or_reject(args);
	args_expect(args, 0, 0, "");
	if (!path && isatty(STDIN_FILENO))
		args_complain(args, "give the archive with -i FILE, or on stdin");

	const int archive = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;

	if (archive < 0)
		die(ERROR_NOT_FOUND, "cannot read %.300s: %s; check the path", path,
		    strerror(errno));
	runner_prepare_plain(&runner);
	loading_load(&runner, archive, tell);
	return 0;
}

static int push(struct args *args)
{
	bool wants_all = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "all-tags", 'a', &wants_all) &&
		    !args_flag(args, "quiet", 'q', &is_quiet))
			read_platform_or_reject(args);
	args_expect(args, 1, 1, "an image");
	runner_prepare_plain(&runner);

	const strings tags = wants_all ? packing_tags_of(args->operands.v[0]) : (strings){ 0 },
		      names = tags.n ? tags : args->operands;

	EACH(name, names) {
		push_image(&runner, *name, logins_find(push_registry_of(*name)), tell);
		if (is_quiet)
			puts(image_in_full(*name));
	}
	return 0;
}

static const char *ask_for(const char *what, bool is_hidden)
{
	char *line = NULL;

	if (isatty(STDIN_FILENO))
		fprintf(stderr, "%s: ", what);
	if (is_hidden)
		terminal_hide_input();

	const char *answer = getline(&line, &(size_t){ 0 }, stdin) < 0
				     ? ""
				     : arena_copy(memory, line, strcspn(line, "\r\n"));

	free(line);
	terminal_restore();
	if (is_hidden && isatty(STDIN_FILENO))
		fputc('\n', stderr);
	return answer;
}

static const char *registry_operand(struct args *args)
{
	args_expect(args, 0, 1, "a registry");
	return logins_registry_of(args->operands.n ? args->operands.v[0] : "");
}

static int log_in(struct args *args)
{
	struct login given = { .path = "" };
	bool reads_password = false;

	args->anywhere = true;
	while (args_at_option(args)) {
		char *typed = args_value(args, "password", 'p');

		if (typed) {
			given.password = arena_string(memory, typed);
			memset(typed, 0, strlen(typed));
		} else if (!args_text(args, "username", 'u', &given.user) &&
			   !args_flag(args, "password-stdin", 0, &reads_password)) {
			docker_reject(args);
		}
	}

	struct registry registry = { &runner, registry_operand(args) };

	if (!given.user && isatty(STDIN_FILENO))
		given.user = ask_for("Username", false);
	if (given.user && !given.password && (reads_password || isatty(STDIN_FILENO)))
		given.password = ask_for("Password", true);
	if (!*text_or_empty(given.user) || !*text_or_empty(given.password))
		args_complain(args, "give a name with -u, and a password with --password-stdin");
	registry.login = given;
	runner_prepare_plain(&runner);
	registry_open(&registry);
	registry_close(&registry);
	logins_keep(registry.name, &given);
	text_say("this login is for push; a pull uses the administrator's registries.json");
	return puts("Login Succeeded") < 0;
}

static int log_out(struct args *args)
{
	args->anywhere = true;
	while (args_at_option(args))
		docker_reject(args);

	const char *registry = registry_operand(args);

	logins_keep(registry, NULL);
	tell(format("Removing login credentials for %s", registry));
	return 0;
}

/* The build gives the cause its line, so that goes out bare. */
static int unpack(struct args *args)
{
	struct problem problem;
	const int result =
		tar_unpack_for_add(&(struct layer_writer){ STDOUT_FILENO, .problem = &problem },
				   STDIN_FILENO, text_or_empty(*args->next));

	if (result < 0)
		fputs(printable(problem.message), stderr);
	return result < 0 ? 1 : result ? 0 : ARCHIVE_IS_NONE;
}

static int extract(struct args *args)
{
	const char *directory = text_or_empty(*args->next);
	struct problem problem;

	if ((errno = -directory_make(directory, 0777)) || chdir(directory) < 0)
		die(ERROR_OUTPUT_FAILED, "cannot write to %.300s: %s; choose another place with -o",
		    directory, strerror(errno));
	if (!writer_extract(STDIN_FILENO, &problem))
		die_of(&problem);
	return 0;
}

static int pack(struct args *args)
{
	struct output_file file = begin_archive(text_or_empty(*args->next));
	struct problem problem;

	if (!writer_pack(STDIN_FILENO, "", fileno(file.stream), &problem))
		output_abandon(&file, &problem);
	output_finish(&file);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct command_entry table[] = {
		{ "save", save },
		{ "load", load },
		{ "push", push },
		{ "login", log_in },
		{ "logout", log_out },
		{ ARCHIVE_UNPACK, unpack },
		{ ARCHIVE_EXTRACT, extract },
		{ ARCHIVE_PACK, pack },
		{ 0 },
	};
	struct args args = { argv + (argc > 0), "gangway-docker", help };

	fd_fill_standard();
	program_invocation_short_name = "gangway";
	failure_status = 1;
	launcher_finish(args_dispatch(&args, table));
}
