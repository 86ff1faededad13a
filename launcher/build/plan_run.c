/* RUN, as a step. */
#include "common/path.h"
#include "launcher/build/planning.h"
#include "launcher/build/settings.h"
#include "launcher/requests/own_client.h"

#include <strings.h>

bool plan_is_proxy_setting(const char *name)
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
	const struct scope *scope = planning->scope;
	strings all = { 0 };

	EACH(argument, planning->recipe->inputs->arguments)
		if (plan_is_proxy_setting(argument->name) && !scope_value(scope, argument->name))
			strings_add(memory, &all, format("%s=%s", argument->name, argument->value));
	EACH(argument, scope->arguments)
		strings_add_once(
			memory, &all,
			format("%s=%s", argument->name, scope_value(scope, argument->name)));
	return all;
}

static bool is_root(const char *user)
{
	return text_index((const char *[]){ "", "0", "root", "0:0", "root:root", NULL }, user) >= 0;
}

/* A cache is there from its sandbox's start, and would have those above it made as root's. */
static bool has_cache_in(run_mounts mounts, strings directories)
{
	EACH(mount, mounts)
		for (size_t i = 0; i < directories.n; i += 2)
			if (mount->type == RUN_CACHE &&
			    path_within(mount->target, directories.v[i]))
				return true;
	return false;
}

void plan_run(struct planning *planning, const struct instruction *instruction)
{
	const struct scope *scope = planning->scope;
	const char *network = planning_flag(scope, instruction, "network"),
		   *text = instruction->text, *user = json_member_text(scope->settings, "User");
	const run_mounts mounts = plan_mounts(planning, instruction);
	/* A here-document with nothing beside it is the command. */
	const bool is_alone = instruction->heredocs.n == 1 && dockerfile_words(text, '\\').n == 1;

	if (*network && !streq(network, "default") && !streq(network, "none"))
		dockerfile_refuse(scope->line, "a step has the build's network, or none");
	if (!is_root(user) && !planning->recipe->inputs->has_other_users)
		dockerfile_refuse(scope->line,
				  "this would run as '%.64s', and " NO_OTHER_USERS
				  "; ask the administrator, or put USER root before it",
				  user);
	if (has_cache_in(mounts, planning->directories))
		planning_add_step(planning, STEP_NOTHING, NULL);

	struct step *step = planning_add_step(planning, STEP_RUN, instruction->shown);

	step->mounts = mounts;
	EACH(mount, mounts)
		if (mount->input)
			*PUSH(memory, step->inputs) = mount->input;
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
