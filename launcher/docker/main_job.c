/* docker start, restart, attach, logs and wait. A container's command is its sandbox's main job. */
#include "launcher/docker/docker.h"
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
	return container_conclude(&outcome);
}

static int start(const char *name, struct attachment how)
{
	const struct sandbox_info *info = container_named(own_sandboxes(), name);
	struct outcome outcome = { 0 };

	if (!info)
		return container_missing(name);
	created_forget(&info->spec.options);

	if (how.begin)
		return container_attach(info->id, how);
	if (info->spec.options.create_token &&
	    !builtin_run(info->id, WORDS(BUILTIN_BEGIN, MAIN_JOB), NULL, &outcome))
		return fail(name, &outcome.problem);
	if (outcome.report.failure)
		return container_conclude(&outcome) != 0;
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
	const char *grace = format("%ju", (uintmax_t)container_grace(args));
	int status = 0;

	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		const struct sandbox_info *info = container_named(own_sandboxes(), *name);
		struct outcome outcome;

		if (!info) {
			status = container_missing(*name);
			continue;
		}
		created_forget(&info->spec.options);
		if (!builtin_run(info->id, WORDS(BUILTIN_RESTART, MAIN_JOB, grace), NULL, &outcome))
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
	return container_attach(args->operands.v[0], how);
}

int docker_logs(struct args *args)
{
	const char *tail = "all";
	struct outcome outcome;
	struct log_options options = { 0 };

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "follow", 'f', &options.follow) &&
		    !args_flag(args, "timestamps", 't', &options.with_times) &&
		    !args_text(args, "tail", 'n', &tail))
			docker_reject(args);
	args_expect(args, 1, 1, "a container");
	if (!streq(tail, "all") && !streq(tail, "-1") && !text_made_of(tail, DIGITS))
		args_complain(args, "--tail needs a count of lines, or all");

	const char *name = args->operands.v[0];

	options.tail = text_made_of(tail, DIGITS) ? tail : NULL;
	signals_catch(NULL);
	if (!job_logs(container_id(name), MAIN_JOB, options, &outcome))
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

		if (job_wait(container_id(*name), MAIN_JOB, &status, &problem))
			printf("%u\n", status);
		else
			failed = fail(*name, &problem);
		fflush(stdout);
	}
	return failed;
}
