#include "launcher/build/recipe.h"

#include "common/path.h"
#include "launcher/build/settings.h"
#include "launcher/requests/own_client.h"
#include "policy/names.h"
#include "transfer/layer.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>

#define MOST_STAGES 256

struct recipe {
	const struct recipe_inputs *inputs;
	struct scope global; /* the ARGs before the first FROM */
	LIST(struct stage) stages;
	strings declared;
};

/* What is carried from one instruction of a stage to the next. */
struct planning {
	struct recipe *recipe;
	struct stage *stage;
	struct scope *scope;
	strings directories; /* that WORKDIR has named since the last step */
	bool has_command;
};

const char *recipe_architecture(void)
{
	static struct utsname machine;

	uname(&machine);
	return streq(machine.machine, "x86_64")	   ? "amd64"
	       : streq(machine.machine, "aarch64") ? "arm64"
						   : machine.machine;
}

bool recipe_is_own_platform(const char *platform)
{
	const char *asked = text_after(platform, "linux/") ? platform + strlen("linux/") : platform;
	struct utsname machine = { 0 };

	uname(&machine);
	asked = arena_copy(memory, asked, strcspn(asked, "/"));
	return !*platform || streq(platform, "linux") || streq(asked, recipe_architecture()) ||
	       streq(asked, machine.machine);
}

static const char *flag_of(const struct scope *scope, const struct instruction *instruction,
			   const char *name)
{
	return expand_word(scope, pairs_value(instruction->flags, name));
}

/* The caller's value comes first, then the default, then the one from before the first FROM. */
static void declare(struct recipe *recipe, struct scope *scope,
		    const struct instruction *instruction)
{
	const strings words = dockerfile_words(instruction->text, scope->escape);

	EACH(word, words) {
		char *fallback = arena_string(memory, *word);
		const char *name = strsep(&fallback, "=");

		if (!*name)
			dockerfile_refuse(scope->line, "a name is missing; write NAME[=VALUE]");
		strings_add_once(memory, &recipe->declared, name);
		if (strings_have(scope->withheld, name))
			continue;

		const char *value = scope_value(
			&(struct scope){ .arguments = recipe->inputs->arguments }, name);

		if (!value)
			value = fallback ? expand_word(scope, fallback)
					 : scope_value(&recipe->global, name);
		if (value)
			*PUSH(memory, scope->arguments) = (struct pair){ name, value };
	}
}

static struct step *add_step(struct planning *planning, enum step_kind kind, const char *shown)
{
	struct step *step = PUSH(memory, planning->stage->steps);

	*step = (struct step){ kind, planning->scope->line, shown,
			       settings_copy(planning->scope->settings), planning->directories };
	planning->directories = (strings){ 0 };
	return step;
}

/* The value of NAME= among a mount's options, which have a comma at either end; or `otherwise`. */
static const char *mount_option(const char *padded, const char *name, const char *otherwise)
{
	const char *found = strstr(padded, format(",%s=", name));

	if (!found)
		return otherwise;
	found += strlen(name) + 2;
	return arena_copy(memory, found, strcspn(found, ","));
}

/* The step runs without the cache, but still expects its directory. */
static void plan_mount(const struct scope *scope, const char *options, struct step *step)
{
	const char *padded = format(",%s,", options);
	const char *target =
		mount_option(padded, "target",
			     mount_option(padded, "dst", mount_option(padded, "destination", "")));

	if (!strstr(padded, ",type=cache,"))
		dockerfile_refuse(scope->line, "this RUN --mount is not supported; %s",
				  strstr(padded, ",type=secret,") || strstr(padded, ",type=ssh,")
					  ? "forward a credential with --build-arg NAME, and read "
					    "it as a variable"
					  : "COPY the files first");
	if (strstr(padded, ",from="))
		dockerfile_refuse(scope->line,
				  "a cache starts empty here; COPY --from what it needs");
	if (!*target)
		dockerfile_refuse(scope->line, "give the cache a target=DIRECTORY");
	strings_add(memory, &step->directories, settings_path(scope->settings, target));
	strings_add(memory, &step->directories,
		    format("%s:%s", mount_option(padded, "uid", "0"),
			   mount_option(padded, "gid", "0")));
}

/* Docker passes these on with no ARG. */
static bool is_proxy_setting(const char *name)
{
	static const char *const names[] = { "http_proxy", "https_proxy", "ftp_proxy", "no_proxy",
					     "all_proxy" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

static strings arguments_of(const struct planning *planning)
{
	strings all = { 0 };

	EACH(argument, planning->recipe->inputs->arguments)
		if (is_proxy_setting(argument->name))
			strings_add(memory, &all, format("%s=%s", argument->name, argument->value));
	EACH(argument, planning->scope->arguments)
		strings_add_once(memory, &all,
				 format("%s=%s", argument->name,
					scope_value(planning->scope, argument->name)));
	return all;
}

static bool is_root(const char *user)
{
	return text_index((const char *[]){ "", "0", "root", "0:0", "root:root", NULL }, user) >= 0;
}

static void plan_run(struct planning *planning, const struct instruction *instruction)
{
	const struct scope *scope = planning->scope;
	const char *network = flag_of(scope, instruction, "network"), *text = instruction->text;
	const char *user = json_member_text(scope->settings, "User");
	struct step *step = add_step(planning, STEP_RUN, instruction->shown);
	/* A here-document with nothing beside it is the command. */
	bool is_alone = instruction->heredocs.n == 1 && dockerfile_words(text, '\\').n == 1;

	EACH(flag, instruction->flags)
		if (streq(flag->name, "mount"))
			plan_mount(scope, expand_word(scope, flag->value), step);
	if (*network && !streq(network, "default") && !streq(network, "none"))
		dockerfile_refuse(scope->line, "a step has the build's network, or none");
	if (!is_root(user) && !planning->recipe->inputs->has_other_users)
		dockerfile_refuse(scope->line,
				  "this would run as '%.64s', and " NO_OTHER_USERS
				  "; ask the administrator, or put USER root before it",
				  user);
	EACH(heredoc, instruction->heredocs)
		text = is_alone ? heredoc->text : format("%s\n%s", text, heredoc->as_written);
	step->offline = streq(network, "none");
	step->is_script = is_alone && text_after(text, "#!");
	step->arguments = arguments_of(planning);
	if (step->is_script)
		strings_add(memory, &step->argv, text);
	else
		step->argv = settings_command(scope->settings, instruction, text);
	if (!step->argv.n)
		dockerfile_refuse(scope->line, "RUN needs a command");
}

static void plan_stage(struct recipe *recipe, struct stage *stage);

/* Of those before `user`. */
static struct stage *earlier_stage(struct recipe *recipe, const struct stage *user,
				   const char *name)
{
	for (struct stage *stage = recipe->stages.v; stage < user; stage++) {
		if (strcasecmp(stage->name, name) == 0 && *name) {
			plan_stage(recipe, stage);
			return stage;
		}
	}
	return NULL;
}

static struct stage *source_of(struct planning *planning, const char *name)
{
	struct recipe *recipe = planning->recipe;
	struct stage *stage = earlier_stage(recipe, planning->stage, name);
	size_t earlier = (size_t)(planning->stage - recipe->stages.v);

	if (!stage && text_made_of(name, DIGITS) && strtoull(name, NULL, 10) < earlier)
		plan_stage(recipe, stage = &recipe->stages.v[strtoull(name, NULL, 10)]);
	if (stage)
		return stage;
	EACH(later, recipe->stages)
		if (strcasecmp(later->name, name) == 0 || text_made_of(name, DIGITS))
			dockerfile_refuse(planning->scope->line,
					  "'%.64s' is no earlier stage; move that one up", name);
	stage = arena_alloc(memory, sizeof *stage);
	stage->start_image = recipe->inputs->look_up(name, planning->scope->line);
	return stage;
}

static void add_sources(const struct scope *scope, const struct instruction *instruction,
			struct step *step, strings words)
{
	const struct heredoc *heredoc = instruction->heredocs.v;

	for (size_t i = 0; i + 1 < words.n; i++) {
		if (dockerfile_is_heredoc(words.v[i]) && step->texts.n < instruction->heredocs.n) {
			*PUSH(memory, step->texts) =
				(struct pair){ heredoc->name,
					       heredoc->expands ? expand_text(scope, heredoc->text)
								: heredoc->text };
			heredoc++;
			continue;
		}

		const char *source = expand_word(scope, words.v[i]);

		if (strstr(source, "://") || text_after(source, "git@"))
			dockerfile_refuse(scope->line,
					  "only local files can be added; fetch this in a RUN, "
					  "which has the profile's network");
		strings_add(memory, &step->sources, source);
	}
}

static void plan_copy(struct planning *planning, const struct instruction *instruction)
{
	const struct scope *scope = planning->scope;
	const strings words = dockerfile_list(instruction);
	const char *from = flag_of(scope, instruction, "from");
	struct stage *source = *from ? source_of(planning, from) : NULL;
	struct step *step = add_step(planning, STEP_COPY, instruction->shown);

	if (words.n < 2)
		dockerfile_refuse(scope->line, "give a source and a destination");

	const char *destination = expand_word(scope, words.v[words.n - 1]);
	bool is_directory = text_ends_with(destination, "/") ||
			    text_ends_with(format("/%s", destination), "/.");

	step->destination = settings_path(scope->settings, destination);
	EACH(volume, planning->stage->start_image.volumes)
		if (path_within(step->destination, settings_path(NULL, *volume)))
			dockerfile_refuse(scope->line,
					  "the base has a VOLUME at %.300s, where nothing is kept; "
					  "choose another destination",
					  *volume);
	step->destination = format("%s%s", step->destination, is_directory ? "/" : "");
	step->from = source;
	step->owner = flag_of(scope, instruction, "chown");
	step->mode = flag_of(scope, instruction, "chmod");
	step->unpacks = instruction->keyword == DO_ADD;
	add_sources(scope, instruction, step, words);
	if (*step->mode && !layer_change_mode(step->mode, &(uint32_t){ 0 }))
		dockerfile_refuse(scope->line,
				  "give --chmod in octal or in letters, such as 755 or u+x");
	if (source && step->texts.n)
		dockerfile_refuse(scope->line,
				  "a here-document comes from no stage; leave out --from");
	if (!source && step->sources.n && !planning->recipe->inputs->has_context)
		dockerfile_refuse(scope->line,
				  "there is no context to copy from; use -f - and a directory");
	if (!source)
		planning->recipe->inputs->check_sources(step);
}

/* The policy knows no empty image, so this one is emptied. It is then the base. */
static struct start_image start_image_to_clear(const struct planning *planning)
{
	const struct recipe *recipe = planning->recipe;

	for (const struct stage *stage = recipe->stages.v; stage < planning->stage; stage++) {
		const char *name = expand_word(&recipe->global, dockerfile_list(stage->first).v[0]);

		if (!streq(name, "scratch"))
			return recipe->inputs->look_up(name, stage->first->line);
	}
	if (!recipe->inputs->any_image)
		dockerfile_refuse(planning->scope->line,
				  "FROM scratch empties an image that the profile allows, and that "
				  "names only patterns; put a FROM of one before this");
	return recipe->inputs->look_up(recipe->inputs->any_image, planning->scope->line);
}

static void plan_from(struct planning *planning, const struct instruction *instruction)
{
	struct recipe *recipe = planning->recipe;
	struct stage *stage = planning->stage;

	recipe->global.line = instruction->line;

	const char *name = expand_word(&recipe->global, dockerfile_list(instruction).v[0]);
	const char *platform = flag_of(&recipe->global, instruction, "platform");

	if (!recipe_is_own_platform(platform))
		dockerfile_refuse(instruction->line,
				  "this machine builds for linux/%s only, not %.64s",
				  recipe_architecture(), platform);
	if (!*name)
		dockerfile_refuse(
			instruction->line,
			"the image's name is empty; put its ARG before the first FROM, and "
			"give it a value");
	if ((stage->parent = earlier_stage(recipe, stage, name))) {
		stage->start_image.volumes = stage->parent->start_image.volumes;
		stage->scope.settings = settings_copy(stage->parent->scope.settings);
		EACH(argument, stage->parent->scope.arguments)
			*PUSH(memory, stage->scope.arguments) = *argument;
	} else if (streq(name, "scratch")) {
		stage->start_image = start_image_to_clear(planning);
		stage->scope.settings = settings_copy(NULL);
		add_step(planning, STEP_CLEAR, instruction->shown);
	} else {
		stage->start_image = recipe->inputs->look_up(name, instruction->line);
		stage->scope.settings = settings_copy(stage->start_image.settings);
	}
	if (json_member_texts(memory, stage->scope.settings, "OnBuild").n)
		dockerfile_refuse(instruction->line,
				  "%.300s has ONBUILD instructions, which are not supported; start "
				  "from the image that it was made from",
				  name);
}

static void plan_instruction(struct planning *planning, const struct instruction *instruction)
{
	struct scope *scope = planning->scope;

	scope->line = instruction->line;
	if (instruction->keyword == DO_FROM)
		plan_from(planning, instruction);
	else if (instruction->keyword == DO_ARG)
		declare(planning->recipe, scope, instruction);
	else if (instruction->keyword == DO_RUN)
		plan_run(planning, instruction);
	else if (!settings_apply(scope, instruction, &planning->has_command))
		plan_copy(planning, instruction);
	if (instruction->keyword != DO_WORKDIR)
		return;
	/* It is made by the next step, which saves a sandbox of its own. */
	for (const char *const *key = (const char *[]){ "WorkingDir", "User", NULL }; *key; key++)
		strings_add(memory, &planning->directories,
			    arena_string(memory, json_member_text(scope->settings, *key)));
}

static void plan_stage(struct recipe *recipe, struct stage *stage)
{
	struct planning planning = { recipe, stage, &stage->scope };

	if (stage->is_planned)
		return;
	stage->is_planned = true;
	stage->scope = (struct scope){ recipe->global.escape, .withheld = recipe->global.withheld };
	for (const struct instruction *instruction = stage->first; instruction < stage->end;
	     instruction++)
		plan_instruction(&planning, instruction);
	if (planning.directories.n)
		add_step(&planning, STEP_NOTHING,
			 format("WORKDIR %s", planning.directories.v[planning.directories.n - 2]));
}

static void add_stage(struct recipe *recipe, const struct instruction *from)
{
	const strings words = dockerfile_list(from);
	const char *name = words.n == 3 ? words.v[2] : "";

	if (from->is_json || (words.n != 1 && (words.n != 3 || strcasecmp(words.v[1], "as") != 0 ||
					       !name_fits_sandbox(name))))
		dockerfile_refuse(from->line, "write FROM IMAGE, or FROM IMAGE AS NAME");
	EACH(other, recipe->stages)
		if (*name && strcasecmp(other->name, name) == 0)
			dockerfile_refuse(from->line,
					  "line %zu has a stage '%s' already; rename one",
					  other->first->line, name);
	if (recipe->stages.n == MOST_STAGES)
		dockerfile_refuse(from->line, "there are more than %d stages; use fewer",
				  MOST_STAGES);
	*PUSH(memory, recipe->stages) = (struct stage){ name, from };
}

static void add_platform(struct scope *global)
{
	for (const char *const *side = (const char *[]){ "BUILD", "TARGET", NULL }; *side; side++) {
		const struct pair facts[] = { { "PLATFORM",
						format("linux/%s", recipe_architecture()) },
					      { "OS", "linux" },
					      { "ARCH", recipe_architecture() },
					      { "VARIANT", "" } };

		for (size_t i = 0; i < ARRAY_LEN(facts); i++)
			*PUSH(memory, global->arguments) =
				(struct pair){ format("%s%s", *side, facts[i].name),
					       facts[i].value };
	}
}

struct stage *recipe_make(const struct dockerfile *file, const struct recipe_inputs *inputs)
{
	struct recipe recipe = { inputs, { file->escape, .withheld = inputs->credentials } };
	struct stage *target = NULL;

	add_platform(&recipe.global);
	EACH(instruction, file->instructions) {
		recipe.global.line = instruction->line;
		if (instruction->keyword == DO_FROM)
			add_stage(&recipe, instruction);
		if (recipe.stages.n)
			recipe.stages.v[recipe.stages.n - 1].end = instruction + 1;
		else if (instruction->keyword == DO_ARG)
			declare(&recipe, &recipe.global, instruction);
		else
			dockerfile_refuse(instruction->line,
					  "only ARG may come before the first FROM");
	}
	EACH(stage, recipe.stages)
		if (!inputs->target || strcasecmp(stage->name, inputs->target) == 0)
			target = stage;
	if (!target)
		die(ERROR_BAD_DOCKERFILE, "%.200s has no %s", dockerfile_name,
		    recipe.stages.n ? format("stage '%.64s'; check --target", inputs->target)
				    : "FROM; begin it with one");
	plan_stage(&recipe, target);
	EACH(argument, inputs->arguments)
		if (!strings_have(recipe.declared, argument->name) &&
		    !is_proxy_setting(argument->name))
			text_say("warning: no ARG takes --build-arg %s", argument->name);
	return target;
}
