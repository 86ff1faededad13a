/* docker run, create and exec. */
#include "launcher/docker/description.h"
#include "launcher/docker/run_options.h"
#include "launcher/ports/submit.h"
#include "launcher/requests/image_settings.h"
#include "launcher/settings/tmpfs.h"
#include "launcher/streams/signals.h"

#include <errno.h>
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

static uint32_t stream_flags(bool interactive, bool tty)
{
	return (interactive ? COMMAND_STDIN : 0U) | (tty ? COMMAND_TTY : 0U);
}

static const char *cidfile;

/* As in Docker, it is made first, and never replaced. */
static void create_cidfile(const char *path)
{
	OWNED_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		die(ERROR_BAD_USAGE,
		    "cannot make the container ID file %.300s: %s; remove it, or name another",
		    path, strerror(errno));
	cidfile = path;
}

static void fill_cidfile(const struct sandbox_info *sandbox)
{
	OWNED_FD int fd = cidfile ? open(cidfile, O_WRONLY | O_CLOEXEC) : -1;

	if (cidfile &&
	    (errno = -fd_write_all(fd, container_id_of(sandbox), strlen(container_id_of(sandbox)))))
		text_say("warning: cannot write %.300s: %s; the ID is %s", cidfile, strerror(errno),
			 container_id_of(sandbox));
	cidfile = NULL;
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

static const struct profile *complete(struct docker_run *run, const struct view *view)
{
	struct request *request = &run->request;
	const struct profile *profile = view_profile(view, request->spec.profile);
	struct problem problem;

	if (profile && profile->pull && run->never_pulls &&
	    !docker_has_image(request->spec.image, &problem) && problem.code == ERROR_IMAGE_MISSING)
		die(ERROR_IMAGE_MISSING, "No such image: %.300s; leave out --pull never",
		    request->spec.image);

	json *settings = profile ? image_settings_of(&request->spec, view) : NULL;

	if (profile)
		docker_run_fit(run, &view->caller, profile, settings);
	mounts_resolve(&run->mounts, view, profile, request);
	if (profile)
		image_settings_apply(request, profile, settings);
	supervision_resolve(&run->supervision, settings, request);
	/* Held by the sandbox, so that a later exec has them too. */
	request->spec.env = docker_env_resolve(&run->env);
	request->command.flags = stream_flags(run->interactive, run->tty);
	return profile;
}

/* Its name and its host's name must last through its runs, so they cannot be a sandbox's ID. */
static void keep(struct request *request, const struct profile *profile)
{
	struct spec_options *options = &request->spec.options;

	options->kept = random_id();
	if (!*request->name)
		request->name = format("%.12s", options->kept);
	if (!options->hostname)
		options->hostname = format("%.12s", options->kept);
	request->description = description_make(request, profile);
}

/* Whether it is more than one command that ends with its client. */
static bool needs_main_job(const struct docker_run *run)
{
	const struct spec_options *options = &run->request.spec.options;

	return run->detach || !run->passes_signals || options->kept ||
	       options->supervision.restart || run->request.command.check.n;
}

/* If the command is then `held_back`, it waits for a start or an attachment. */
static struct outcome make_container(struct docker_run *run, bool is_only_created)
{
	struct request *request = &run->request;
	struct outcome outcome;

	signals_catch(NULL);
	if (!client_view(own_client(), "", &run->view, &outcome.problem))
		die_of(&outcome.problem);

	const struct profile *profile = complete(run, &run->view);

	if (profile && profile->stopped.count && !run->removes) {
		keep(request, profile);
		submit_leaves_spares = false;
	} else {
		tmpfs_fit_spares(&request->spec, &run->view);
	}
	if (is_only_created || needs_main_job(run)) {
		request->operation = OP_START;
		request->command.flags |= COMMAND_MAIN | COMMAND_DETACH;
	}
	if (profile && request->spec.narrowed.n)
		text_say("narrowed to profile '%s': %s", profile->name,
			 strings_join(memory, request->spec.narrowed, "; "));
	if (run->cidfile)
		create_cidfile(run->cidfile);
	if (request->operation == OP_START && !run->detach)
		created_hold(request, profile);
	ports_are_announced = false;
	submit_on_sandbox = fill_cidfile;

	bool made = ports_submit(request, &run->view, &outcome);

	if (cidfile)
		unlink(cidfile);
	if (made)
		return outcome;
	created_forget(&request->spec.options);
	die_of(&outcome.problem);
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

	const struct outcome outcome = make_container(&run, false);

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

	const struct outcome outcome = make_container(&run, true);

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
