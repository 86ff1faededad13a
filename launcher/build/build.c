#include "launcher/build/build.h"

#include "common/hash.h"
#include "ipc/builtin.h"
#include "launcher/base/routes.h"
#include "launcher/build/context.h"
#include "launcher/build/runner.h"
#include "launcher/build/settings.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/submit.h"
#include "launcher/secrets/own.h"
#include "policy/judge.h"
#include "policy/names.h"
#include "transfer/layer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_DOCKERFILE (4 * MIB)
#define SHOWN_OF_A_STEP 200

static const struct build *asked;
static struct runner runner;
static own_images cache;
static size_t steps_done, steps_in_all;
/* Of each COPY, by its line: read once to refuse early, and used again for its key. */
static pairs digests;
static pairs plain_arguments;

/* The value is wiped from our command line, in case it is a credential. */
static bool argument_option(struct args *args, struct build *build)
{
	char *text = args_value(args, "build-arg", 0), *equals = text ? strchr(text, '=') : NULL;
	const char *value = equals ? equals + 1 : text ? getenv(text) : NULL;

	if (value)
		*PUSH(memory, build->arguments) =
			(struct pair){ arena_copy(memory, text, strcspn(text, "=")),
				       arena_string(memory, value) };
	else if (text)
		*PUSH(memory, build->arguments) = (struct pair){ text, NULL };
	if (equals)
		memset(equals, 0, strlen(equals));
	return text != NULL;
}

bool build_option(struct args *args, struct build *build)
{
	return argument_option(args, build) || args_list(args, "tag", 't', &build->names) ||
	       args_text(args, "file", 'f', &build->file) ||
	       args_text(args, "target", 0, &build->target) ||
	       args_list(args, "label", 0, &build->labels) ||
	       args_text(args, "network", 0, &build->like.spec.network) ||
	       args_flag(args, "quiet", 'q', &build->quiet) ||
	       args_flag(args, "no-cache", 0, &build->without_cache);
}

static struct start_image look_up(const char *name, size_t line)
{
	struct start_image start_image = { { runner.like.spec.profile, name } };
	struct image_facts facts;
	struct problem problem;

	start_image.image = own_image_prefer(start_image.image, &runner.view);
	if (!image_ask(start_image.image, true, &facts, &problem)) {
		size_t used = strlen(problem.message);

		/* It may be a slip for the name of one. */
		if (!strpbrk(name, ":/@"))
			snprintf(problem.message + used, sizeof problem.message - used,
				 "; nor is '%.64s' an earlier stage", name);
		runner_refuse(line, &problem);
	}
	/* The first image that is known to be allowed lets a request be judged by its values. */
	runner_check_values(&runner, &start_image, plain_arguments);
	start_image.id = hash_digits(facts.info.id);
	start_image.settings = json_member(facts.description, "Config", json_type_object);
	start_image.volumes = facts.info.volumes;
	start_image.tidy = start_image.image.base != NULL;
	EACH(volume, start_image.volumes)
		if (!asked->quiet)
			text_say("warning: %s has a VOLUME at %s, so what steps write there is not "
				 "kept",
				 name, *volume);
	return start_image;
}

static void check_sources(const struct step *step)
{
	*PUSH(memory, digests) = (struct pair){ format("%zu", step->line), context_digest(step) };
}

/* All that could make the step's result another. A credential's value cannot, as in Docker. */
static const char *key_of(const struct step *step, const struct start_image *start_image)
{
	struct wire all = wire_writer(memory, KIB);
	const char *words[] = { start_image->id,
				format("%d %d %d %d", step->kind, step->is_script, step->unpacks,
				       step->offline),
				json_line(memory, step->settings),
				step->from ? step->from->start_image.id : "",
				pairs_value(digests, format("%zu", step->line)),
				step->destination,
				step->owner,
				step->mode };
	strings lists[] = { { words, ARRAY_LEN(words) },
			    step->directories,
			    step->argv,
			    step->arguments,
			    step->sources };
	char hash[HASH_TEXT_SIZE];

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		wire_strings(&all, &lists[i]);
	EACH(variable, runner.forwarded) {
		bool is_plain =
			profile_variable_kind(runner.profile, variable->name) == VARIABLE_PLAIN;

		if (step->kind == STEP_RUN)
			wire_pair(&all, &(struct pair){ variable->name,
							is_plain ? variable->value : "" });
	}
	hash_text(all.data, all.at, hash);
	return arena_string(memory, hash_digits(hash));
}

static struct command guest_command(const char *word, strings more)
{
	struct command command = { .workdir = "/" };

	strings_add(memory, &command.argv, GUEST_PROGRAM);
	strings_add(memory, &command.argv, word);
	EACH(other, more)
		strings_add(memory, &command.argv, *other);
	return command;
}

static bool is_forwarded(const char *entry)
{
	EACH(variable, runner.forwarded)
		if (text_after(entry, format("%s=", variable->name)))
			return true;
	return false;
}

/* The sandbox has its image's variables already, but for those that the broker sets itself. */
static strings variables_to_add(const struct step *step, const struct start_image *start_image)
{
	const strings wanted = json_member_texts(memory, step->settings, "Env"),
		      present = json_member_texts(memory, start_image->settings, "Env");
	strings words = { 0 };

	EACH(entry, step->arguments)
		if (!is_forwarded(*entry))
			strings_add(memory, &words, *entry);
	EACH(entry, wanted)
		if (strchr(*entry, '=') && !is_forwarded(*entry) &&
		    (!strings_have(present, *entry) || text_after(*entry, "HOME=") ||
		     text_after(*entry, "APT_CONFIG=")))
			strings_add_once(memory, &words, *entry);
	return words;
}

static struct command run_command(const struct step *step, const struct start_image *start_image)
{
	const char *user = json_member_text(step->settings, "User");
	strings words = variables_to_add(step, start_image);
	struct command command = { step->argv };

	if (words.n || step->is_script) {
		strings_add(memory, &words, step->is_script ? STEP_SCRIPT : STEP_PROGRAM);
		EACH(word, step->argv)
			strings_add(memory, &words, *word);
		command = guest_command(GUEST_STEP, words);
	}
	command.workdir = settings_path(step->settings, "");
	if (*user)
		command.user = user;
	EACH(variable, runner.forwarded)
		if (!step->offline || !held_named(runner.profile->held, variable->name))
			*PUSH(memory, command.env) = *variable;
	return command;
}

/* Before the step's own sandbox starts, so that a build needs room for only one. */
static int gather_files(const struct step *step)
{
	int spool = context_spool();

	runner.copied = (struct protection){ 0 };
	if (step->from) {
		runner_start(&runner, step, &step->from->start_image, false);
		runner_run(&runner, step, guest_command(GUEST_GATHER, step->sources), -1, spool);
		runner_stop(&runner);
		return spool;
	}
	runner.copied = context_write(step, spool);
	/* Otherwise the cache would have these files under the key of others. */
	if (!streq(context_digest(step), pairs_value(digests, format("%zu", step->line))))
		die(ERROR_BUILD_FAILED,
		    "%.200s: line %zu: its files have changed since the build began; build again, "
		    "with those that keep changing in .dockerignore",
		    dockerfile_name, step->line);
	return spool;
}

/* Returns the ID of the result. */
static const char *carry_out(const struct step *step, const struct start_image *start_image,
			     const char *key, bool tidy)
{
	OWNED_FD int files = step->kind == STEP_COPY ? gather_files(step) : -1;
	const char *placing[] = { step->destination, step->owner, step->mode };
	bool from_own = step->from && step->from->start_image.image.base;
	struct save_request save = { runner.names[0], json_line(memory, step->settings),
				     .cache_key = key, .keeps_mount_points = !tidy };

	if (from_own)
		strings_add(memory, &save.sources, step->from->start_image.id);

	runner_start(&runner, step, start_image, step->kind == STEP_RUN && !step->offline);
	if (step->directories.n)
		runner_run(&runner, step, guest_command(GUEST_DIRECTORIES, step->directories), -1,
			   -1);
	if (step->kind == STEP_CLEAR)
		runner_run(&runner, step, guest_command(GUEST_CLEAR, (strings){ 0 }), -1, -1);
	if (step->kind == STEP_RUN)
		runner_run(&runner, step, run_command(step, start_image), -1, -1);
	if (step->kind == STEP_COPY)
		runner_run(&runner, step,
			   guest_command(GUEST_PLACE, (strings){ placing, ARRAY_LEN(placing) }),
			   files, -1);

	const char *id = own_image_save(save);

	runner_stop(&runner);
	return id;
}

static void show_progress(const struct step *step, bool is_cached)
{
	bool in_bold = isatty(STDERR_FILENO) && !launcher_variable("NO_COLOR");

	if (asked->quiet || !step->shown)
		return;
	fprintf(stderr, "%s[%zu/%zu]%s %s%s%s\n", in_bold ? "\033[1m" : "", ++steps_done,
		steps_in_all, in_bold ? "\033[0m" : "",
		printable(format("%.*s", SHOWN_OF_A_STEP, step->shown)),
		strlen(step->shown) > SHOWN_OF_A_STEP ? "..." : "", is_cached ? " (cached)" : "");
}

/* Moves `start_image` on to the step's result. */
static void take_step(const struct step *step, struct start_image *start_image, bool is_last)
{
	const char *key = key_of(step, start_image), *base = text_or_empty(start_image->image.base);
	struct start_image result = { { start_image->image.profile },
				      .settings = step->settings,
				      .tidy = is_last };

	EACH(image, cache) {
		if (streq(image->key, key) && !asked->without_cache &&
		    streq(image->base, *base ? base : image_in_full(start_image->image.name))) {
			result.id = image->id;
			result.tidy = image->tidy;
		}
	}
	show_progress(step, result.id != NULL);
	if (!result.id)
		result.id = carry_out(step, start_image, key, is_last);
	result.image.name = format(UNTAGGED "%s", result.id);
	result.image.base = *base ? base : image_in_full(start_image->image.name);
	*start_image = result;
}

static void build_stage(struct stage *stage, bool is_target)
{
	if (stage->is_built)
		return;
	stage->is_built = true;
	if (stage->parent) {
		build_stage(stage->parent, is_target && !stage->steps.n);
		stage->start_image = stage->parent->start_image;
	}
	EACH(step, stage->steps) {
		if (step->from)
			build_stage(step->from, false);
		take_step(step, &stage->start_image,
			  is_target && step == stage->steps.v + stage->steps.n - 1);
	}
}

static void count_steps(struct stage *stage, strings *counted)
{
	const char *which = format("%p", (void *)stage);

	if (!stage || strings_have(*counted, which))
		return;
	strings_add(memory, counted, which);
	steps_in_all += stage->steps.n;
	count_steps(stage->parent, counted);
	EACH(step, stage->steps)
		count_steps(step->from, counted);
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
		context_open(build->context, streq(path, "-") ? NULL : path);

	const char *text = build->text ? build->text
			   : streq(path, "-")
				   ? arena_read(memory, STDIN_FILENO, LARGEST_DOCKERFILE, &size)
				   : context_read_file(path, LARGEST_DOCKERFILE, &size);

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
static void sort_arguments(struct build *build, struct recipe_inputs *inputs)
{
	EACH(argument, build->arguments) {
		if (is_credential(argument->name))
			forward_add(&build->forwarding, argument->name, argument->value,
				    SOURCE_ARGUMENT);
		else if (argument->value)
			*PUSH(memory, inputs->arguments) = *argument;
	}
	plain_arguments = inputs->arguments;
	runner.forwarded = forward_resolve(&build->forwarding);
	EACH(variable, runner.forwarded)
		if (is_credential(variable->name))
			strings_add(memory, &inputs->credentials, variable->name);
}

/* The broker would say the same, but only at the end or in other words. */
static void check_wishes(struct build *build)
{
	const struct profile *profile = runner.profile;

	EACH(name, build->names)
		if (!image_in_full(*name) || strchr(*name, '@'))
			die(ERROR_BAD_IMAGE,
			    "'%.300s' cannot name an image; write one such as mine:1, in lower "
			    "case",
			    *name);
	if (!build->names.n)
		strings_add(memory, &build->names, "");
	if (profile->read_only_root)
		die(ERROR_ROOT_NOT_WRITABLE,
		    "profile '%s' has a read-only root, so nothing can be built; choose another",
		    profile->name);
	if (!*build->like.spec.network && profile_way_out(profile))
		build->like.spec.network = profile_way_out(profile);
}

static void choose_profile(const struct build *build)
{
	struct problem problem;

	if (!client_view(own_client(), "", &runner.view, &problem))
		die_of(&problem);
	runner.profile = view_profile(&runner.view, build->like.spec.profile);
	if (runner.profile && runner.profile->own_images.count)
		return;

	/* It names no image, and is sent for the broker's own words and its record. */
	struct request request = build->like;
	struct outcome outcome;

	request.spec.options.is_build_step = true;
	if (!submit_request(&request, NULL, NULL, &outcome))
		die_of(&outcome.problem);
	die(ERROR_POLICY_CHANGED, "the policy has just changed; try again");
}

const struct own_image *build_image(struct build *build)
{
	choose_profile(build);

	const struct dockerfile file = read_dockerfile(build);
	struct recipe_inputs inputs = { build->target, .look_up = look_up,
					.check_sources = check_sources,
					.has_context =
						build->context && !streq(build->context, "-") };

	asked = build;
	check_wishes(build);
	runner.like = build->like;
	runner.log = build->quiet ? context_spool() : -1;
	sort_arguments(build, &inputs);
	inputs.has_other_users = capabilities_allow_other_users(runner.profile->capabilities);
	EACH(image, runner.profile->images)
		if (!inputs.any_image && !strchr(*image, '*'))
			inputs.any_image = *image;

	context_search_with(&(struct secret_search){
		memory, runner.profile, runner.view.placeholder_key,
		secrets_of_caller(runner.profile,
				  &(struct request){ .command.env = runner.forwarded }) });

	struct stage *target = recipe_make(&file, &inputs);

	EACH(label, build->labels)
		settings_add_label(target->scope.settings,
				   arena_copy(memory, *label, strcspn(*label, "=")),
				   strchr(*label, '=') ? strchr(*label, '=') + 1 : "");
	count_steps(target, &(strings){ 0 });
	cache = own_images_list(true).images;
	runner_open(&runner);
	build_stage(target, true);
	/* An image has files of its own, with none of our mount points among them. */
	if (!target->start_image.tidy)
		take_step(&(struct step){ STEP_NOTHING, target->first->line,
					  .settings = settings_copy(target->start_image.settings) },
			  &target->start_image, true);

	const struct own_image *image = own_image_tag(
		(struct tag_request){ target->start_image.image,
				      json_line(memory, target->scope.settings), build->names });

	settings_free_all();
	runner_await_stop(&runner);
	own_image_warn(image);
	return image;
}
