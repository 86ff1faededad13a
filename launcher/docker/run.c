/* docker run, create and exec. */
#include "launcher/docker/run_options.h"
#include "launcher/requests/image_settings.h"
#include "launcher/streams/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

int container_conclude(const struct outcome *outcome)
{
	strings remarks = outcome_remarks(outcome, true);

	EACH(remark, remarks)
		text_say("%s", *remark);
	if (outcome->report.timed_out)
		text_say("the command reached the profile's time limit and was ended; split the "
			 "work "
			 "[%s]",
			 error_word(ERROR_TIMEOUT));
	return (int)outcome->report.status;
}

static void choose_streams(struct docker_run *run)
{
	if (run->attached && run->detach)
		docker_refuse("-a with -d", "choose one");
	if (run->attached == 1U << STDIN_FILENO)
		docker_refuse("-a STDIN alone", "add -a STDOUT, or use -di and 'attach'");
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (run->attached && !(run->attached >> fd & 1))
			relay_outputs[fd - STDOUT_FILENO] = open("/dev/null", O_WRONLY | O_CLOEXEC);
}

static int see_through(const struct docker_run *run, const struct outcome *outcome)
{
	if (run->detach && !outcome->report.failure)
		puts(container_id_of(&outcome->sandbox));
	if (!run->request.command.held_back)
		return container_conclude(outcome);
	EACH(note, outcome->notes)
		text_say("%s", *note);
	created_forget(&outcome->sandbox.spec.options);
	return container_attach(container_id_of(&outcome->sandbox),
				(struct attachment){ .input = run->interactive,
						     .replay = true,
						     .begin = true,
						     .signals = run->passes_signals });
}

int docker_run(struct args *args)
{
	failure_status = STATUS_REFUSED;

	struct docker_run run = docker_run_parse(args);

	choose_streams(&run);
	submit_leaves_spares = true;

	const struct outcome outcome = container_make(&run, false);

	submit_leaves_spares = false;

	const int status = see_through(&run, &outcome);

	if (status && !run.detach)
		image_settings_explain_failure(&run.request, &run.view);
	return status;
}

int docker_create(struct args *args)
{
	struct docker_run run = docker_run_parse(args);

	if (run.detach)
		args_complain(args, "-d is for run");

	const struct outcome outcome = container_make(&run, true);

	return puts(container_id_of(&outcome.sandbox)) < 0;
}

static void choose_user(struct request *request, const char *user, const struct view *view)
{
	const struct spec *spec = &view->sandbox.spec;
	enum identity identity;

	if (capabilities_allow_other_users(spec->capabilities))
		request->command.user = user;
	else if (!docker_identity_for(user, &view->caller, &identity) || identity != spec->identity)
		docker_refuse(format("--user %s", user),
			      format("every command in this sandbox runs as '%s'; " NO_OTHER_USERS,
				     identity_names[spec->identity]));
}

int container_exec(struct request *request, const char *user)
{
	const char *typed = request->name;
	bool needs_view = user || request->command.env.n;
	struct outcome outcome;
	struct view view;

	request->name = container_id(typed);
	signals_catch(NULL);
	if (needs_view && !client_view(own_client(), request->name, &view, &outcome.problem))
		die_of(&outcome.problem);
	if (user && view.has_sandbox)
		choose_user(request, user, &view);
	/* A model reads all that we print. The record still says what was dropped. */
	warn_of_dropped_variables = false;
	if (submit_request(request, needs_view ? &view : NULL, NULL, &outcome))
		return container_conclude(&outcome);
	if (outcome.problem.code != ERROR_NO_SUCH_SANDBOX)
		die_of(&outcome.problem);
	return container_missing(typed);
}

/*
 * A client writes its first line just after it has started us. Docker takes far longer to refuse,
 * so some clients, such as the Dev Containers CLI, never expect the pipe to be closed by then.
 */
static void await_first_input(const struct problem *problem)
{
	(void)problem;
	if (!isatty(STDIN_FILENO))
		(void)!fd_wait(STDIN_FILENO, POLLIN, clock_after(SECOND));
}

int docker_exec(struct args *args)
{
	struct request request = request_new(OP_EXEC);
	bool interactive = false, tty = false, detach = false;
	struct docker_env env = { 0 };
	const char *user = NULL;

	failure_status = STATUS_REFUSED;
	while (args_at_option(args))
		if (!docker_env_option(args, &env) &&
		    !args_flag(args, "interactive", 'i', &interactive) &&
		    !args_flag(args, "tty", 't', &tty) &&
		    !args_flag(args, "detach", 'd', &detach) &&
		    !args_text(args, "workdir", 'w', &request.command.workdir) &&
		    !args_text(args, "user", 'u', &user))
			docker_reject(args);
	args_expect(args, 2, SIZE_MAX, "a container and a command");
	request.name = args->operands.v[0];
	request.command.argv = (strings){ args->operands.v + 1, args->operands.n - 1 };
	request.command.env = docker_env_resolve(&env);
	request.command.flags = stream_flags(interactive, tty) | (detach ? COMMAND_DETACH : 0U);
	/* So that a guest which keeps no jobs refuses it, as its own release did. */
	if (detach && tty)
		request.command.job = "";
	if (interactive)
		take_failure = await_first_input;
	return container_exec(&request, user && *user ? user : NULL);
}
