/* What the builtins do to a job's command: signal it, end it, begin it and start it again. */
#include "guest/run.h"

#include <signal.h>
#include <stdio.h>

void runs_signal(const struct job *job, int number)
{
	struct run *run = run_of(job);

	if (run && number == supervision_stop_signal())
		supervision_give_up(run);
	/* Docker signals a container's first process alone. */
	if (run && run->pid)
		kill(job->flags & COMMAND_MAIN ? run->pid : -run->pid, number);
	else if (!run && job->tag)
		tag_signal(job->tag, number);
}

void runs_end(const struct job *job)
{
	struct run *run = run_of(job);

	if (!run)
		return;
	supervision_give_up(run);
	run_pass_signal(run, SIGTERM);
}

bool runs_begin(const struct job *job, struct exit_report *report)
{
	static char subject[KIB];
	struct run *run = run_of(job);

	if (run->stage != HELD || run_launch(run))
		return true;
	*report = run->report;
	snprintf(subject, sizeof subject, "%s", report->subject);
	report->subject = subject;
	run_finish(run);
	return false;
}

void runs_restart(const struct job *job, int64_t grace)
{
	struct run *run = run_of(job);

	if (run && run->stage == PAUSING)
		run->kill_at = clock_now();
	if (!run || run->stage != RUNNING || runs_are_terminating || run->ended_by)
		return;
	runs_signal(job, supervision_stop_signal());
	run->restarting = true;
	run->kill_at = clock_after(number_min(grace < 0 ? 0 : grace, DAY));
}

bool runs_is_restarting(const struct job *job)
{
	return run_of(job) && run_of(job)->restarting;
}
