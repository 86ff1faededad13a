/*
 * The classic build. The context is unpacked where only its owner can look, and built as `gangway
 * build` does.
 */
#include "launcher/build/build.h"
#include "common/hash.h"
#include "launcher/api/fields.h"
#include "launcher/api/handlers.h"
#include "launcher/archive/tar.h"
#include "launcher/base/side.h"
#include "launcher/build/saving.h"
#include "launcher/requests/images.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_PIECE (16 * KIB)

static const char *context;
static void (*answer_failure)(const struct problem *problem);
static volatile sig_atomic_t builder;

static int open_up(const char *path, const struct stat *st, int kind, struct FTW *place)
{
	(void)st, (void)place;
	if (kind == FTW_D || kind == FTW_DNR)
		chmod(path, 0700);
	return 0;
}

static int remove_file(const char *path, const struct stat *st, int kind, struct FTW *place)
{
	(void)st, (void)kind, (void)place;
	remove(path);
	return 0;
}

/* A directory in it may be read-only. */
static void remove_context(void)
{
	nftw(context, open_up, 16, FTW_PHYS);
	nftw(context, remove_file, 16, FTW_PHYS | FTW_DEPTH);
}

static void take_problem(const struct problem *problem)
{
	remove_context();
	answer_failure(problem);
}

static volatile sig_atomic_t client_has_gone;

/* The context must still be removed, so the worker lives on. */
static void pass_signal(int number)
{
	client_has_gone = true;
	if (builder)
		kill(builder, number);
}

static void unpack_context(void)
{
	const char *base = launcher_variable("TMPDIR");
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), "", &view, &problem))
		die_of(&problem);

	const uint64_t room = docker_profile(&view)->own_images.size;

	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = pass_signal, .sa_flags = SA_RESTART },
		  NULL);
	if (!(context = mkdtemp(format("%s/gangway-build-XXXXXX", base ? base : "/var/tmp"))))
		die(ERROR_OUTPUT_FAILED,
		    "cannot hold the context (%s); make room in TMPDIR or /var/tmp",
		    strerror(errno));
	answer_failure = take_failure;
	take_failure = take_problem;
	/* With no room, the build itself says that the profile has no images. */
	if (chdir(context) < 0 || (room && !tar_unpack_here(STDIN_FILENO, room, &problem)))
		die_of(&problem);
	/* An archive that was cut between two files looks whole. */
	if (client_has_gone)
		die(ERROR_BAD_REQUEST, "the context was cut; send it again");
}

static pairs pairs_in(const struct api_call *call, const char *key)
{
	json *holder = json_object_new_object(), *given = call_json(call, key);
	const strings names = template_keys(given);

	/* To Docker, null means the Dockerfile's own value. */
	EACH(name, names)
		if (!json_object_object_get(given, *name))
			json_object_object_del(given, *name);
	json_object_object_add(holder, key, given);

	const pairs all = field_pairs((struct fields_of){ holder, "" }, key);

	answer_subject = NULL;
	return all;
}

static void check_parameters(const struct api_call *call)
{
	const char *const *known = WORDS("t", "dockerfile", "q", "nocache", "buildargs", "labels",
					 "target", "networkmode", "platform", "memory", "version",
					 "rm", "forcerm", "buildid", "isolation");

	if (streq(call_text(call, "version"), "2"))
		docker_refuse("version 2 of a build", NO_BUILDKIT);
	if (*call_text(call, "remote"))
		docker_refuse("a context at a URL", "fetch it, and send its files");
	docker_check_platform(call_text(call, "platform"));
	EACH(parameter, call->query)
		if (text_index(known, parameter->name) < 0 && call_flag(call, parameter->name) &&
		    text_index(WORDS("null", "[]", "{}"), parameter->value) < 0)
			text_say("leaving out '%.64s', which a build here does not have",
				 parameter->name);
}

static struct build read_build(const struct api_call *call)
{
	const pairs labels = pairs_in(call, "labels");
	struct build build = { request_new(OP_START), .arguments = pairs_in(call, "buildargs"),
			       .context = ".", .quiet = call_flag(call, "q"),
			       .without_cache = call_flag(call, "nocache") };

	check_parameters(call);
	EACH(parameter, call->query)
		if (streq(parameter->name, "t") && *parameter->value)
			strings_add(memory, &build.names, parameter->value);
	EACH(label, labels)
		strings_add(memory, &build.labels, format("%s=%s", label->name, label->value));
	if (*call_text(call, "dockerfile") && !streq(call_text(call, "dockerfile"), "Dockerfile"))
		build.file =
			format("./%s", layer_clean_path(memory, call_text(call, "dockerfile")));
	if (*call_text(call, "target"))
		build.target = call_text(call, "target");
	build.like.spec.network = docker_build_network(call_text(call, "networkmode"));
	build.like.spec.limits[LIMIT_MEMORY] = call_count(call, "memory");
	return build;
}

static void tell(const char *text, size_t size)
{
	const struct arena lasting = launcher_set_memory_aside();
	OWNED_JSON json *line = json_object_new_object();

	json_add_text(line, "stream", text_valid(memory, text, size));
	answer_add_json(line);
	launcher_restore_memory(lasting);
}

/* A line at a time, so that no character is split. */
static void pass_output(int output)
{
	static char line[LONGEST_PIECE];
	FILE *file = fdopen(output, "r");
	size_t size = 0;

	for (int byte; file && (byte = getc(file)) != EOF;) {
		line[size++] = (char)byte;
		if (byte != '\n' && size < sizeof line)
			continue;
		tell(line, size);
		size = 0;
	}
	if (size)
		tell(line, size);
}

static void tell_line(const char *text)
{
	tell(format("%s\n", text), strlen(text) + 1);
}

/* Clients look for these lines. */
static void tell_result(const struct build *build, const char *id)
{
	json *result = json_object_new_object();

	if (build->quiet) {
		tell_line(format(HASH_PREFIX "%s", id));
		return;
	}
	json_add_text(json_add_object(result, "aux"), "ID", format(HASH_PREFIX "%s", id));
	answer_add_json(result);
	tell_line(format("Successfully built %.*s", SHORT_ID_LENGTH, id));
	EACH(name, build->names)
		tell_line(format("Successfully tagged %s", image_in_short(image_in_full(*name))));
}

void api_build(const struct api_call *call)
{
	struct build build = read_build(call);
	const strings said = answer_take_said();
	bool is_side;
	int ends[2];

	unpack_context();
	if (pipe2(ends, O_CLOEXEC) < 0)
		die(ERROR_BUSY, "cannot make a pipe: %s; try again later", strerror(errno));
	answer_begin_progress();
	EACH(line, said)
		if (!build.quiet)
			tell_line(*line);

	struct side *side = side_start(&is_side);

	if (is_side) {
		signal(SIGTERM, SIG_DFL);
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		snprintf(side->words, sizeof side->words, "%s", build_image(&build)->id);
		_exit(0);
	}
	builder = side->process;
	if (client_has_gone)
		pass_signal(SIGTERM);
	close(ends[1]);
	pass_output(ends[0]);
	builder = 0;
	if (!side_await(side))
		die_of(&side->problem);
	remove_context();
	tell_result(&build, side->words);
}

void api_prune_builds(const struct api_call *call)
{
	const uint64_t before = own_images_list(false).size;
	json *object = json_object_new_object();

	if (call_filters(call).n || call_count(call, "keep-storage"))
		docker_refuse("a prune of a part of the cache", "prune all of it");
	saving_remove((struct removal){ getuid(), .cache = true }, (strings){ 0 },
		      &(bool){ false });
	json_add_array(object, "CachesDeleted");
	json_add_number(object, "SpaceReclaimed", api_images_freed(before));
	answer_json(MHD_HTTP_OK, object);
}
