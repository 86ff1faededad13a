#include "launcher/build/recipe.h"

#include "audit/redact/redact.h"
#include "launcher/build/planning.h"
#include "launcher/build/settings.h"
#include "launcher/requests/images.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>

#define MOST_STAGES 256
#define MOST_MEMORY (256 * MIB)
#define IMAGE_SCHEME "docker-image://"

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

const char *planning_flag(const struct scope *scope, const struct instruction *instruction,
			  const char *name)
{
	return expand_word(scope, pairs_value(instruction->flags, name));
}

bool planning_truth(const struct scope *scope, const char *what, const char *text)
{
	const bool is_true = strcasecmp(text, "true") == 0 || streq(text, "1");

	if (!is_true && strcasecmp(text, "false") != 0 && !streq(text, "0"))
		dockerfile_refuse(scope->line, "%.64s is true or false, and not '%.64s'", what,
				  text);
	return is_true;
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

struct step *planning_add_step(struct planning *planning, enum step_kind kind, const char *shown)
{
	struct step *step = PUSH(memory, planning->stage->steps);

	/* A build's output often ends up in a log that others read. */
	if (shown)
		shown = redact(memory, &(struct redactor){ 0 }, (strings){ &shown, 1 }, SIZE_MAX,
			       true)
				.words.v[0];
	*step = (struct step){ kind, planning->scope->line, shown,
			       settings_copy(planning->scope->settings), planning->directories };
	planning->directories = (strings){ 0 };
	return step;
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

/* The value of the --build-context of that name, or NULL. */
static const char *named_context(const struct recipe *recipe, const char *name)
{
	const char *found = NULL, *in_full = image_in_full(name);

	EACH(context, recipe->inputs->contexts)
		if (strcasecmp(context->name, name) == 0 ||
		    (in_full && streq(in_full, text_or_empty(image_in_full(context->name)))))
			found = context->value;
	return found;
}

static struct input *new_input(size_t line)
{
	struct input *input = arena_alloc(memory, sizeof *input);

	*input = (struct input){ .line = line, .stream = -1 };
	return input;
}

/* The policy knows no empty image, so one is emptied. It is then the base. */
static void begin_from_nothing(struct planning *planning, const struct stage *user,
			       const char *shown)
{
	const struct recipe *recipe = planning->recipe;
	const struct stage *stage = recipe->stages.v;
	const char *name = NULL;

	for (; stage < user && !name; stage++) {
		name = expand_word(&recipe->global, dockerfile_list(stage->first).v[0]);
		if (streq(name, "scratch") || named_context(recipe, name) ||
		    named_context(recipe, stage->name))
			name = NULL;
		for (const struct stage *earlier = recipe->stages.v; name && earlier < stage;
		     earlier++)
			name = strcasecmp(earlier->name, name) == 0 ? NULL : name;
	}
	planning->stage->origin =
		recipe->inputs->look_up(name, name ? stage[-1].first->line : planning->scope->line);
	planning->scope->settings = settings_copy(NULL);
	planning_add_step(planning, STEP_CLEAR, shown);
}

static struct stage *stage_of_image(const struct planning *planning, const char *name)
{
	struct stage *stage = arena_alloc(memory, sizeof *stage);

	stage->origin = planning->recipe->inputs->look_up(name, planning->scope->line);
	stage->scope.settings = stage->origin.settings;
	return stage;
}

/* An image with only the files of a directory or a URL. */
static struct stage *stage_of_files(const struct planning *user, const char *place)
{
	struct stage *stage = arena_alloc(memory, sizeof *stage);
	struct planning planning = { user->recipe, stage, &stage->scope };
	struct input *input = new_input(stage->scope.line = user->scope->line);

	begin_from_nothing(&planning, user->stage, NULL);
	if (!(input->remote = plan_remote(user->scope, place))) {
		input->context = user->recipe->inputs->open_context(place);
		strings_add(memory, &input->selection.sources, ".");
		user->recipe->inputs->check_input(input);
	}
	input->unpacks = input->remote != NULL;

	struct step *step = planning_add_step(&planning, STEP_COPY, format("ADD %s /", place));

	*PUSH(memory, step->inputs) = input;
	step->destination = "/";
	step->owner = step->mode = "";
	return stage;
}

static struct stage *stage_of_context(const struct planning *planning, const char *place)
{
	return text_after(place, IMAGE_SCHEME)
		       ? stage_of_image(planning, text_after(place, IMAGE_SCHEME))
		       : stage_of_files(planning, place);
}

static struct stage *source_stage(struct planning *planning, const char *name)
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
	return streq(name, "scratch") ? NULL : stage_of_image(planning, name);
}

struct input *planning_new_input(struct planning *planning, const char *from)
{
	const struct recipe_inputs *inputs = planning->recipe->inputs;
	const char *place = *from ? named_context(planning->recipe, from) : NULL;
	struct input *input = new_input(planning->scope->line);

	if (!*from)
		input->context = inputs->context;
	else if (!place)
		input->stage = source_stage(planning, from);
	else if (text_after(place, IMAGE_SCHEME) || plan_remote(planning->scope, place))
		input->stage = stage_of_context(planning, place);
	else
		input->context = inputs->open_context(place);
	return input;
}

static void plan_instruction(struct planning *planning, const struct instruction *instruction);

/* The base's ONBUILD instructions come first, and are not passed on. */
static void plan_triggers(struct planning *planning, const char *base)
{
	const strings triggers = json_member_texts(memory, planning->scope->settings, "OnBuild");
	const char *own_name = dockerfile_name;
	const size_t line = planning->scope->line;

	json_object_object_del(planning->scope->settings, "OnBuild");
	EACH(text, triggers) {
		dockerfile_name = format("an ONBUILD of %.150s", base);

		const struct dockerfile file = dockerfile_parse(*text, strlen(*text));

		dockerfile_name = own_name;
		EACH(trigger, file.instructions) {
			if (trigger->keyword == DO_FROM || trigger->keyword == DO_ONBUILD)
				dockerfile_refuse(line,
						  "%.300s has an ONBUILD that cannot be one; start "
						  "from the image that it was made from",
						  base);
			trigger->line = line;
			trigger->shown = format("ONBUILD %s", trigger->shown);
			plan_instruction(planning, trigger);
		}
	}
}

static void plan_from(struct planning *planning, const struct instruction *instruction)
{
	struct recipe *recipe = planning->recipe;
	struct stage *stage = planning->stage;

	recipe->global.line = instruction->line;

	const char *name = expand_word(&recipe->global, dockerfile_list(instruction).v[0]);
	const char *platform = planning_flag(&recipe->global, instruction, "platform");
	const char *place = named_context(recipe, name);

	if (!recipe_is_own_platform(platform))
		dockerfile_refuse(instruction->line,
				  "this machine builds for linux/%s only, not %.64s",
				  recipe_architecture(), platform);
	if (!*name)
		dockerfile_refuse(
			instruction->line,
			"the image's name is empty; put its ARG before the first FROM, and "
			"give it a value");
	stage->parent =
		place ? stage_of_context(planning, place) : earlier_stage(recipe, stage, name);
	if (stage->parent) {
		stage->origin.volumes = stage->parent->origin.volumes;
		stage->scope.settings = settings_copy(stage->parent->scope.settings);
		EACH(argument, stage->parent->scope.arguments)
			*PUSH(memory, stage->scope.arguments) = *argument;
	} else if (streq(name, "scratch")) {
		begin_from_nothing(planning, stage, instruction->shown);
	} else {
		stage->origin = recipe->inputs->look_up(name, instruction->line);
		stage->scope.settings = settings_copy(stage->origin.settings);
	}
	plan_triggers(planning, name);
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
	/* Each step has a copy of the settings and the ARGs, so a few lines could use up all
	 * memory. */
	if (strlen(json_line(memory, scope->settings)) > MAX_SETTINGS_SIZE ||
	    memory->size > MOST_MEMORY)
		dockerfile_refuse(
			scope->line,
			"the variables and labels are too large by now; put large data in a file");
	if (instruction->keyword != DO_WORKDIR)
		return;
	/* It is made by the next step. */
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
		planning_add_step(
			&planning, STEP_NOTHING,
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
		    !plan_is_proxy_setting(argument->name))
			text_say("warning: no ARG takes --build-arg %s", argument->name);
	return target;
}

static void add_with_its_needs(stage_list *all, struct stage *stage)
{
	if (!stage)
		return;
	EACH(other, *all)
		if (*other == stage)
			return;
	add_with_its_needs(all, stage->parent);
	EACH(step, stage->steps)
		EACH(input, step->inputs)
			add_with_its_needs(all, (*input)->stage);
	*PUSH(memory, *all) = stage;
}

stage_list recipe_stages(struct stage *target)
{
	stage_list all = { 0 };

	add_with_its_needs(&all, target);
	return all;
}
