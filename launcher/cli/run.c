/* run, start, exec and cp. */
#include "launcher/cli/run.h"
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/options/plan.h"
#include "launcher/output/describe.h"
#include "launcher/ports/submit.h"
#include "launcher/requests/image_settings.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/submit.h"
#include "launcher/settings/tmpfs.h"
#include "launcher/streams/signals.h"
#include "model/limits.h"

#include "ipc/builtin.h"
#include "launcher/requests/copy.h"

#include <errno.h>
#include <stdio.h>

static void choose_user(struct plan *plan, const struct view *view)
{
	const struct spec *spec = &view->sandbox.spec;
	bool is_caller = spec->identity == IDENTITY_CALLER;
	const char *user = plan->user;

	if (!view->has_sandbox)
		return;
	if (capabilities_allow_other_users(spec->capabilities))
		plan->request.command.user = user;
	else if (!streq(user, identity_names[spec->identity]) &&
		 !streq(user, is_caller ? view->caller.name : "root") &&
		 !streq(user, format("%u", is_caller ? view->caller.uid : 0)))
		die(ERROR_USER_NOT_ALLOWED,
		    "every command in this sandbox runs as '%s'; " NO_OTHER_USERS,
		    identity_names[spec->identity]);
}

static void complete(struct plan *plan, const struct view *view)
{
	struct request *request = &plan->request;
	const struct profile *profile = view_profile(view, request->spec.profile);

	if (profile && request->command.flags & COMMAND_MAIN) {
		json *settings = image_settings_of(&request->spec, view);

		image_settings_apply(request, profile, settings);
		supervision_resolve(&plan->supervision, settings, request);
	} else {
		image_settings_complete(request, view);
	}
	tmpfs_fit_spares(&request->spec, view);
}

struct outcome plan_carry_out(struct plan *plan)
{
	struct request *request = &plan->request;
	bool is_exec = request->operation == OP_EXEC;
	bool needs_view = !is_exec || plan->forwarding.asked.n || plan->user;
	struct outcome outcome;
	struct view view = { 0 };

	signals_catch(NULL);
	if (needs_view &&
	    !client_view(own_client(), is_exec ? request->name : "", &view, &outcome.problem))
		die_of(&outcome.problem);
	if (plan->user)
		choose_user(plan, &view);
	plan_resolve(plan, &view);
	if (!is_exec)
		complete(plan, &view);
	if (!ports_submit(request, needs_view ? &view : NULL, &outcome))
		die_of(&outcome.problem);

	strings remarks = outcome_remarks(&outcome, false);

	EACH(remark, remarks)
		text_say("%s", *remark);
	if (request->operation == OP_RUN && outcome.report.status)
		image_settings_explain_failure(request, &view);
	if (outcome.report.timed_out)
		text_say("the command timed out%s and was ended; %s [%s]",
			 outcome.timeout ? format(" after %s", limit_format(memory, LIMIT_TIMEOUT,
									    outcome.timeout))
					 : "",
			 outcome.timeout_is_longest
				 ? "the profile allows no longer, so split the work, or ask the "
				   "administrator to raise limits.timeout"
				 : "give it longer with --timeout",
			 error_word(ERROR_TIMEOUT));
	return outcome;
}

int run_main(struct args *args)
{
	args->help = "Usage: gangway run [OPTION]... IMAGE [ARG]...\n"
		     "Runs one command in a new sandbox, which then goes.\n\n" SANDBOX_HELP
		     "\n" COMMAND_HELP
		     "  --entrypoint PROGRAM         instead of the image's; '' for none\n"
		     "  -d                           print the sandbox's name, and leave the "
		     "command running\n\n" SUPERVISION_HELP "\n"
		     "Examples:\n"
		     "  gangway run -it debian:12 bash\n"
		     "  gangway run -e GITHUB_TOKEN --network proxy --mount-cwd python:3.12 make "
		     "publish\n";

	struct plan plan = plan_parse(args, OP_RUN);

	submit_leaves_spares = true;

	const struct outcome outcome = plan_carry_out(&plan);

	if (plan.request.command.flags & COMMAND_DETACH && !outcome.report.failure)
		puts(outcome.sandbox.name);
	return (int)outcome.report.status;
}

int exec_main(struct args *args)
{
	args->help =
		"Usage: gangway exec [OPTION]... NAME ARG...\n"
		"Runs a command in a sandbox that you have started.\n\n" COMMAND_HELP
		"  -u USER[:GROUP]              as another of its users, where the profile allows\n"
		"  -d [--job JOB]               as a job in the background; prints the job's "
		"name\n\n"
		"Examples:\n"
		"  gangway exec -d --job tests build make test\n"
		"  gangway exec -e NPM_TOKEN --timeout 10m build npm publish\n";

	struct plan plan = plan_parse(args, OP_EXEC);
	const struct exit_report report = plan_carry_out(&plan).report;

	if (plan.request.command.flags & COMMAND_DETACH && !report.failure)
		puts(printable(report.subject));
	return report.failure == SPAWN_FORK && report.error == EEXIST ? STATUS_REFUSED
								      : (int)report.status;
}

static int exec_for_copy(struct request *request)
{
	return (int)plan_carry_out(&(struct plan){ *request }).report.status;
}

int cp_main(struct args *args)
{
	bool follow = false;

	args->help =
		"Usage: gangway cp [-L] SRC DST\n"
		"Copies a file or a directory into or out of a sandbox. One of them is NAME:PATH.\n"
		"DIR/. means what is in it. The exit status is 1 if a file could not be copied.\n"
		"With -L, a SRC that is a symlink stands for what it leads to.\n\n"
		"Example:\n"
		"  gangway cp build:/workspace/dist .\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "follow-link", 'L', &follow))
			args_reject(args);
	args_expect(args, 2, 2, "a source and a destination");

	const char *complaint = copy_check(args->operands.v[0], args->operands.v[1]);

	if (complaint)
		args_complain(args, complaint);
	return !copy_across(args->operands.v[0], args->operands.v[1], follow, exec_for_copy);
}

int start_main(struct args *args)
{
	args->help = "Usage: gangway start [OPTION]... IMAGE\n"
		     "Starts a sandbox that lasts, and prints its name.\n\n" SANDBOX_HELP "\n"
		     "  --name NAME\n"
		     "  --json\n\n"
		     "For every later command:\n" VARIABLE_HELP "\n"
		     "Example:\n"
		     "  gangway start --name build --workspace build --idle 30m python:3.12\n";

	struct plan plan = plan_parse(args, OP_START);
	const struct outcome outcome = plan_carry_out(&plan);

	if (json_output)
		json_print(sandbox_json(&outcome.sandbox));
	else
		puts(outcome.sandbox.name);
	return 0;
}
