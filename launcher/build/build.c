#include "launcher/build/build.h"

#include "launcher/base/program.h"
#include "launcher/base/routes.h"
#include "launcher/base/scratch.h"
#include "launcher/build/archiver.h"
#include "launcher/build/bases.h"
#include "launcher/build/context.h"
#include "launcher/build/export.h"
#include "launcher/build/remote.h"
#include "launcher/build/secrets.h"
#include "launcher/build/settings.h"
#include "launcher/build/stages.h"
#include "launcher/build/steps.h"
#include "launcher/requests/images.h"
#include "launcher/secrets/own.h"
#include "policy/judge.h"
#include "policy/names.h"

#include <errno.h>
#include <stdlib.h>

#define LARGEST_DOCKERFILE (4 * MIB)

static const struct build *asked;
static struct runner runner;
static struct recipe_inputs inputs;

static void check_values(const struct start_image *start_image)
{
	runner_check_values(&runner, start_image, runner.forwarded, inputs.arguments);
	EACH(secret, inputs.secrets)
		runner_check_values(&runner, start_image, (variables){ &secret->variable, 1 },
				    inputs.arguments);
}

static struct start_image look_up(const char *name, size_t line)
{
	const struct start_image start_image =
		name ? bases_find(&runner, name, line) : bases_find_any(&runner, line);

	/* The first image that is known to be allowed lets a request be judged by its values. */
	check_values(&start_image);
	EACH(volume, start_image.volumes)
		if (!asked->quiet)
			text_say("warning: %s has a VOLUME at %s, so what steps write there is not "
				 "kept",
				 start_image.image.name, *volume);
	return start_image;
}

static const struct context *open_named_context(const char *directory)
{
	return context_open(directory, NULL);
}

/* It is read once to refuse early, and that gives its digest. */
static void check_input(struct input *input)
{
	input->digest = context_digest(input);
}

static struct dockerfile read_dockerfile(const struct build *build)
{
	bool has_directory = build->context && !streq(build->context, "-");
	const char *path = build->file	   ? build->file
			   : has_directory ? format("%s/Dockerfile", build->context)
					   : "-";
	size_t size = build->text ? strlen(build->text) : 0;

	if (has_directory && !build->file && access(path, F_OK) < 0 &&
	    access(format("%s/dockerfile", build->context), F_OK) == 0)
		path = format("%s/dockerfile", build->context);
	if (has_directory)
		inputs.context = context_open(build->context, streq(path, "-") ? NULL : path);

	const char *text =
		build->text ? build->text
		: streq(path, "-")
			? arena_read(memory, STDIN_FILENO, LARGEST_DOCKERFILE, &size)
			: context_read_file(inputs.context, path, LARGEST_DOCKERFILE, &size);

	dockerfile_name = streq(path, "-")	   ? "the Dockerfile"
			  : text_after(path, "./") ? path + 2
						   : path;
	if (streq(path, "-") && (!text || text_after(text, "\x1f\x8b") ||
				 (size > 262 && text_after(text + 257, "ustar"))))
		die(ERROR_BAD_DOCKERFILE, "stdin must be a Dockerfile of at most 4 MiB; unpack an "
					  "archive, and give its directory");
	if (!text)
		die(ERROR_BAD_DOCKERFILE, "cannot read %.300s: %s; %s", path, strerror(errno),
		    build->file ? "check the path" : "name the Dockerfile with -f");
	return dockerfile_parse(text, size);
}

static bool is_credential(const char *name)
{
	enum variable_kind kind = profile_variable_kind(runner.profile, name);

	return variable_is_secret(kind) ||
	       (kind == VARIABLE_DROPPED &&
		(name_is_of_a_secret(name) || name_ends_in_password(name)));
}

/*
 * A --build-arg that is a credential, or is named like one, is judged as -e is, and is in no key.
 */
static void sort_arguments(struct build *build)
{
	EACH(argument, build->arguments) {
		if (is_credential(argument->name))
			forward_add(&build->forwarding, argument->name, argument->value,
				    SOURCE_ARGUMENT);
		else if (argument->value)
			*PUSH(memory, inputs.arguments) = *argument;
	}
	runner.forwarded = forward_resolve(&build->forwarding);
	EACH(variable, runner.forwarded)
		if (is_credential(variable->name))
			strings_add(memory, &inputs.credentials, variable->name);
}

/* The broker would say the same, but only at the end or in other words. */
static void check_names(const struct build *build)
{
	EACH(name, build->names)
		if (!image_in_full(*name) || strchr(*name, '@'))
			die(ERROR_BAD_IMAGE,
			    "'%.300s' cannot name an image; write one such as mine:1, in lower "
			    "case",
			    *name);
	EACH(output, build->outputs) {
		if (output->type == OUTPUT_REGISTRY && !build->names.n)
			die(ERROR_BAD_USAGE, "a push needs a name; give one with -t");
		if (streq(output->destination, "-") && isatty(STDOUT_FILENO))
			die(ERROR_BAD_USAGE, "an archive is not for a terminal; give dest=FILE");
	}
}

static struct stage *plan(struct build *build)
{
	inputs = (struct recipe_inputs){ build->target,
					 .contexts = build->contexts,
					 .has_other_users = capabilities_allow_other_users(
						 runner.profile->capabilities),
					 .look_up = look_up,
					 .open_context = open_named_context,
					 .check_input = check_input };

	const struct dockerfile file = read_dockerfile(build);

	check_names(build);
	sort_arguments(build);

	struct secret_search search = {
		memory, runner.profile, runner.view.placeholder_key,
		secrets_of_caller(runner.profile,
				  &(struct request){ .command.env = runner.forwarded })
	};

	inputs.secrets = secrets_read(build, &search);
	EACH(secret, inputs.secrets)
		if (secret->variable.value &&
		    held_named(runner.profile->held, secret->variable.name))
			*PUSH(memory, search.own) =
				(struct pair){ secret->variable.name, secret->variable.value };
	context_search_with(&search);
	return recipe_make(&file, &inputs);
}

static void warn_of_unused_secrets(stage_list stages)
{
	EACH(secret, inputs.secrets) {
		bool is_mounted = false;

		EACH(stage, stages)
			EACH(step, (*stage)->steps)
				EACH(mount, step->mounts)
					is_mounted |= mount->secret == secret;
		if (!is_mounted)
			text_say("warning: no RUN mounts the secret '%s'", secret->id);
	}
}

/* One of the administrator's becomes the caller's own only by a save. */
static void need_a_step(struct stage *target)
{
	const struct stage *stage = target;

	while (!stage->steps.n && stage->parent)
		stage = stage->parent;
	if (!stage->steps.n && !stage->origin.image.base)
		*PUSH(memory, target->steps) =
			(struct step){ STEP_NOTHING, target->first->line,
				       .settings = settings_copy(stage->origin.settings) };
}

/* A key needs the digest of what is fetched, so that comes first unless a checksum gives it. */
static void number_and_fetch(stage_list stages)
{
	size_t shown = 0;

	EACH(stage, stages) {
		EACH(step, (*stage)->steps) {
			struct input *input = step->kind == STEP_COPY ? step->inputs.v[0] : NULL;

			step->number = shown += step->shown != NULL;
			if (input && input->remote &&
			    !(input->digest = remote_pinned_digest(input->remote))) {
				runner_open(&runner);
				remote_fetch(&runner, step, input);
			}
		}
	}
	runner_await_stop(&runner);
	steps_in_all = asked->quiet ? 0 : shown;
}

static void deliver(const struct build_output *output, const struct start_image *result,
		    strings names)
{
	const char *destination = output->destination;

	if (output->type == OUTPUT_ARCHIVE) {
		strings words = program_words(WORDS("save", "-o", destination), NULL);

		EACH(name, names)
			strings_add(memory, &words, *name);
		strings_add(memory, &words, NULL);
		archiver_call(words.v, -1, -1);
	} else if (output->type == OUTPUT_REGISTRY) {
		EACH(name, names)
			archiver_call(WORDS("push", *name), -1, STDERR_FILENO);
	} else {
		runner_open(&runner);

		OWNED_FD int stream =
			export_files(&runner, result, export_destination_of(destination));

		archiver_call(WORDS(output->type == OUTPUT_TAR ? ARCHIVE_PACK : ARCHIVE_EXTRACT,
				    destination),
			      stream, -1);
		runner_await_stop(&runner);
	}
}

const struct own_image *build_image(struct build *build)
{
	const bool gives_only_files = build_gives_only_files(build);
	const struct own_image *image = NULL;

	asked = build;
	runner_prepare(&runner, build->like);
	runner.log = build->quiet ? scratch_file() : -1;
	runner.ignores_cache = build->without_cache;

	struct stage *target = plan(build);

	EACH(label, build->labels)
		settings_add_label(target->scope.settings,
				   arena_copy(memory, *label, strcspn(*label, "=")),
				   strchr(*label, '=') ? strchr(*label, '=') + 1 : "");
	need_a_step(target);

	const stage_list stages = recipe_stages(target);

	warn_of_unused_secrets(stages);
	number_and_fetch(stages);
	stages_build(&runner, stages);
	if (!gives_only_files)
		image = own_image_tag((struct tag_request){
			target->result.image, json_line(memory, target->scope.settings),
			build->names.n ? build->names : (strings){ (const char *[]){ "" }, 1 } });
	if (build->outputs.n)
		setenv("GANGWAY_PROFILE", runner.profile->name, true);
	else
		own_image_warn(image);
	EACH(output, build->outputs)
		deliver(output, &target->result,
			build->names.n || !image ? build->names
						 : (strings){ (const char *[]){ image->id }, 1 });
	settings_free_all();
	return image;
}
