/*
 * The main job's health checks, by Docker's rules. Each is a job that nobody asked for, so it
 * leaves no record: the start's has its command.
 */
#include "guest/run.h"

#include <stdio.h>

#define RUNNING_NAME "_checking"

static int64_t next_check = NEVER, period_ends;
static const struct run *awaited; /* NULL for one that a restart has overtaken */

static int64_t bounded(uint64_t time)
{
	return time > (uint64_t)(365 * DAY) ? 365 * DAY : time ? (int64_t)time : 1;
}

static bool is_in_start_period(void)
{
	return main_state.health == HEALTH_STARTING && clock_now() < period_ends;
}

static void plan_next(void)
{
	next_check = clock_after(bounded(is_in_start_period() ? base.supervision.start_interval
							      : base.supervision.interval));
}

void health_begin(const struct run *main_run)
{
	if (!main_run->request.command.check.n)
		return;
	awaited = NULL;
	main_state.health = HEALTH_STARTING;
	main_state.failures = 0;
	period_ends = clock_after(bounded(base.supervision.start_period) - 1);
	plan_next();
}

int64_t health_deadline(void)
{
	return next_check;
}

static const struct run *live_main_run(void)
{
	const struct run *run = job_main() ? run_of(job_main()) : NULL;

	return run && run->pid && !run->restarting && !runs_are_terminating ? run : NULL;
}

void health_advance(void)
{
	if (clock_now() < next_check)
		return;
	next_check = NEVER;

	const struct run *main_run = live_main_run();

	if (!main_run)
		return;

	const struct command *main_command = &main_run->request.command;
	struct run *run = run_new(-1);

	awaited = run;
	run->request.command =
		(struct command){ main_command->check,	 main_command->env,
				  main_command->workdir, .flags = COMMAND_DETACH,
				  .job = RUNNING_NAME,	 .user = main_command->user };
	run->kill_at = run->times_out = clock_after(bounded(base.supervision.timeout));
	if ((run->job = job_new(&run->request, &run->report)))
		run_start(run);
	else
		run_finish(run);
}

void health_note_end(const struct run *run)
{
	if (run != awaited)
		return;
	awaited = NULL;
	if (!live_main_run())
		return;
	if (job_named(HEALTH_JOB))
		*job_named(HEALTH_JOB)->name = 0;
	if (run->job)
		snprintf(run->job->name, sizeof run->job->name, HEALTH_JOB);
	main_state.check_status = run->report.status;
	if (!run->report.status) {
		main_state.health = HEALTH_HEALTHY;
		main_state.failures = 0;
	} else if (!is_in_start_period() && ++main_state.failures >= base.supervision.retries) {
		main_state.health = HEALTH_UNHEALTHY;
	}
	plan_next();
}
