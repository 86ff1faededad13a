#include "launcher/terminal/terminal.h"

#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"
#include "launcher/terminal/lock.h"
#include "launcher/terminal/notes.h"
#include "launcher/terminal/sandbox.h"

#define ATTEMPTS 3

struct terminal terminal_new(void)
{
	return (struct terminal){ .plan.request = request_new(OP_EXEC) };
}

static bool output_option(struct args *args, size_t *most)
{
	const char *text = args_value(args, "max-output", 0);

	if (text && ((*most = args_limit(LIMIT_MEMORY, text, "--max-output")) < CAPTURE_LEAST ||
		     *most > CAPTURE_MOST))
		args_complain(args, "--max-output needs a size from 256 to 16m");
	return text != NULL;
}

bool terminal_option(struct args *args, struct terminal *terminal)
{
	struct plan *plan = &terminal->plan;

	return args_text(args, "task", 0, &terminal->task) ||
	       args_text(args, "image", 0, &plan->request.spec.image) ||
	       args_flag(args, "as-is", 0, &terminal->as_is) ||
	       output_option(args, &terminal->most_output) ||
	       config_option(args, &terminal->options) || plan_sandbox_option(args, plan) ||
	       plan_command_option(args, plan);
}

void terminal_load(const struct args *args, struct terminal *terminal)
{
	struct problem problem;

	if (terminal->task && !*terminal->task)
		args_complain(args, "--task cannot be empty");
	terminal->config =
		config_load(terminal->options.path, config_is_gateway(&terminal->options));
	EACH(warning, terminal->config.warnings)
		text_say("warning: %s", *warning);
	if (!config_backend_usable(&terminal->config, &problem))
		die_of(&problem);
}

const char *terminal_name(const struct terminal *terminal)
{
	return task_name(terminal->task, terminal->config.gateway);
}

struct forwarding terminal_forwarding(const struct terminal *terminal)
{
	struct forwarding all = { .dotenv = terminal->plan.forwarding.dotenv };

	config_forwarding(&terminal->config, &all);
	EACH(variable, terminal->plan.forwarding.asked)
		forward_add(&all, variable->name, variable->value, variable->source);
	return all;
}

struct command terminal_shell(const struct terminal *terminal, const char *text)
{
	const struct forwarding forwarding = terminal_forwarding(terminal);
	struct command command = terminal->plan.request.command;

	command.argv = (strings){ 0 };
	strings_add(memory, &command.argv, text);
	command.env = forward_resolve(&forwarding);
	command.flags |= COMMAND_SHELL | COMMAND_MERGE | COMMAND_NEWS;
	return command;
}

struct command terminal_tool(const char *const *words)
{
	struct command command = { .workdir = "", .flags = COMMAND_MERGE };

	strings_add(memory, &command.argv, GUEST_PROGRAM);
	for (; *words; words++)
		strings_add(memory, &command.argv, *words);
	return command;
}

/* The config's names are often unset on purpose. One that was typed is meant to have a value. */
static void note_missing_values(const struct terminal *terminal, variables env,
				const struct view *view)
{
	const struct profile *profile = view_profile(view, view->sandbox.spec.profile);
	static bool has_told; /* an MCP worker runs many commands */
	strings missing = { 0 };

	EACH(variable, env) {
		const struct held *held =
			profile ? held_named(profile->held, variable->name) : NULL;

		if (variable->value || (held && *held->source))
			continue;
		EACH(asked, terminal->plan.forwarding.asked)
			if (streq(asked->name, variable->name))
				strings_add(memory, &missing, variable->name);
	}
	if (!missing.n || has_told)
		return;

	const struct forwarding forwarding = terminal_forwarding(terminal);

	has_told = true;
	note(format("not forwarded, for want of a value: %s; the user can set that on the host, in "
		    "the environment or in %s",
		    strings_join(memory, missing, ", "), forward_dotenv_path(&forwarding)));
}

/* Only "no-such-sandbox" is tried again: it is the one answer that means the command never ran. */
struct outcome terminal_run(struct terminal *terminal, struct command command,
			    enum default_timeout timeout, const struct output_tap *tap)
{
	const char *name = terminal_name(terminal);
	struct request exec = terminal->plan.request;
	struct outcome outcome;
	struct view view;

	exec.command = command;
	exec.context = terminal->config.gateway ? "gateway" : "";
	task_lock_share(name);
	for (int attempt = 0;
	     attempt < ATTEMPTS && client_view(own_client(), name, &view, &outcome.problem);
	     attempt++) {
		sandbox_ensure(terminal, &view);
		note_missing_values(terminal, command.env, &view);
		exec.name = view.sandbox.id;
		if (!command.timeout && timeout == TIMEOUT_OF_SETTINGS)
			exec.command.timeout = task_limit(
				&terminal->config.settings[SETTING_TIMEOUT],
				view_profile(&view, view.sandbox.spec.profile), LIMIT_TIMEOUT);
		if (submit_request(&exec, &view, tap, &outcome)) {
			notes_of_outcome(name, &outcome, command.flags & COMMAND_SHELL);
			task_lock_release(name);
			return outcome;
		}
		if (outcome.problem.code != ERROR_NO_SUCH_SANDBOX)
			break;
	}
	die_of(&outcome.problem);
}
