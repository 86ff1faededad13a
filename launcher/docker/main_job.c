/* docker start, restart, attach, logs and wait. A container's command is its sandbox's main job. */
#include "launcher/docker/docker.h"
#include "launcher/requests/output_tail.h"
#include "launcher/streams/signals.h"

#include <stdio.h>

static int fail(const char *name, const struct problem *problem)
{
	if (problem->code == ERROR_NO_SUCH_SANDBOX)
		return container_missing(name);
	if (problem->code == ERROR_NO_SUCH_JOB)
		text_say("%.128s was not made by 'run -d' or 'create', so it has no command of its "
			 "own; "
			 "see 'gangway jobs' [%s]",
			 name, error_word(problem->code));
	else
		text_say("%s", problem_text(problem));
	return 1;
}

int container_attach(const char *name, struct attachment how)
{
	struct outcome outcome;

	signals_catch(NULL);
	if (!job_attach(container_id(name), MAIN_JOB, how, &outcome)) {
		fail(name, &outcome.problem);
		return failure_status;
	}
	/* Otherwise it was left running. */
	if (!outcome.report.interrupted)
		container_settle(container_id(name));
	return container_conclude(&outcome);
}

static int start(const char *name, struct attachment how)
{
	const struct container *container = container_named(own_containers(), name);

	if (!container)
		return container_missing(name);
	if (how.begin) {
		container_prepare(container);
		if (!container_is_live(container))
			stopped_start(container, true);
		return container_attach(container->id, how);
	}

	const struct outcome outcome = container_start(container);

	if (container_conclude(&outcome))
		return 1;
	puts(printable(name));
	return 0;
}

int docker_start(struct args *args)
{
	struct attachment how = { .signals = true };
	int status = 0;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "attach", 'a', &how.begin) &&
		    !args_flag(args, "interactive", 'i', &how.input))
			docker_reject(args);
	how.begin |= how.input;
	args_expect(args, 1, how.begin ? 1 : SIZE_MAX, "a container");
	EACH(name, args->operands)
		status |= start(*name, how);
	return status;
}

int docker_restart(struct args *args)
{
	const char *seconds = container_grace_option(args);
	int status = 0;

	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		const struct container *container = container_named(own_containers(), *name);
		struct outcome outcome;

		if (!container || !container_is_live(container)) {
			status |= start(*name, (struct attachment){ 0 });
			continue;
		}

		const char *grace = format("%ju", (uintmax_t)container_grace(container, seconds));

		container_prepare(container);
		if (!builtin_run(container->id, WORDS(BUILTIN_RESTART, MAIN_JOB, grace), NULL,
				 &outcome))
			status = fail(*name, &outcome.problem);
		else if (container_conclude(&outcome))
			status = 1;
		else
			puts(printable(*name));
	}
	return status;
}

int docker_attach(struct args *args)
{
	struct attachment how = { .signals = true };
	bool no_input = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "no-stdin", 0, &no_input) &&
		    !args_flag(args, "sig-proxy", 0, &how.signals))
			docker_reject(args);
	args_expect(args, 1, 1, "a container");
	how.input = !no_input;
	if (client_ending(own_client(), container_id(args->operands.v[0])).kept)
		return container_missing(args->operands.v[0]);
	return container_attach(args->operands.v[0], how);
}

/* A kept container's guest has only what this run wrote. */
static bool print_earlier_runs(const char *name, struct log_options options,
			       struct problem *problem)
{
	const struct container *container =
		options.tail ? NULL : container_named(own_containers(), name);

	if (!container || !container->kept || !container_is_live(container) ||
	    container->info.spec.options.kept_use == KEPT_FIRST_RUN)
		return true;

	const struct output_tail earlier = output_tail_before(container->id);

	return output_tail_print(&earlier, options, problem);
}

bool container_logs(const char *name, struct log_options options, struct outcome *outcome)
{
	return print_earlier_runs(name, options, &outcome->problem) &&
	       job_logs(container_id(name), MAIN_JOB, options, outcome);
}

int docker_logs(struct args *args)
{
	const char *tail = "all", *since = NULL, *until = NULL;
	struct outcome outcome;
	struct log_options options = { 0 };

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "follow", 'f', &options.follow) &&
		    !args_flag(args, "timestamps", 't', &options.with_times) &&
		    !args_text(args, "tail", 'n', &tail) && !args_text(args, "since", 0, &since) &&
		    !args_text(args, "until", 0, &until))
			docker_reject(args);
	args_expect(args, 1, 1, "a container");
	if (!streq(tail, "all") && !streq(tail, "-1") && !text_made_of(tail, DIGITS))
		args_complain(args, "--tail needs a count of lines, or all");

	const char *name = args->operands.v[0];

	options.since = since ? filter_moment(since) : 0;
	options.until = until ? filter_moment(until) : 0;
	options.tail = text_made_of(tail, DIGITS) ? tail : NULL;
	signals_catch(NULL);
	if (!container_logs(name, options, &outcome))
		return fail(name, &outcome.problem);
	return (int)outcome.report.status;
}

int docker_wait(struct args *args)
{
	int failed = 0;

	args->anywhere = true;
	if (args_at_option(args))
		docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		struct problem problem;
		uint32_t status;

		if (!job_wait(container_id(*name), MAIN_JOB, &status, &problem)) {
			failed = fail(*name, &problem);
			continue;
		}
		container_settle(container_id(*name));
		printf("%u\n", status);
		fflush(stdout);
	}
	return failed;
}
