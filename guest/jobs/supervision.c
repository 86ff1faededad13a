/* The main job's stop and its restarts, by Docker's rules, and what the broker hears of them. */
#include "guest/run.h"

#include <signal.h>

/* The pause doubles with each restart, until the job has stayed up for a while. */
#define SHORTEST_PAUSE 100
#define LONGEST_PAUSE MINUTE
#define STEADY_TIME (10 * SECOND)

struct main_state main_state;
static struct main_state told;
static int64_t started, pause_time;
static bool is_stopped_by_hand;

int supervision_stop_signal(void)
{
	return base.supervision.stop_signal ? (int)base.supervision.stop_signal : SIGTERM;
}

void supervision_give_up(struct run *run)
{
	is_stopped_by_hand |= run->job == job_main();
	run->restarting = false;
	if (run->stage != PAUSING)
		return;
	run->stage = RUNNING;
	run->kill_at = NEVER;
}

/* The command that a sandbox with no main job was made for, if it has a signal of its own. */
static const struct run *only_command(void)
{
	const struct run *run = base.supervision.stop_signal ? runs : NULL;

	while (run && !(run->request.is_last && run->pid))
		run = run->next;
	return run;
}

/* As in Docker, a main job is left to end its own children. */
void supervision_terminate(void)
{
	struct run *run = job_main() ? run_of(job_main()) : NULL;

	runs_are_terminating = true;
	spare_discard();
	if (run)
		supervision_give_up(run);
	if (run && run->stage == HELD)
		run_finish(run);
	else if (run && run->pid)
		kill(run->pid, supervision_stop_signal());
	else if (!job_main())
		kill(only_command() ? only_command()->pid : -1, supervision_stop_signal());
}

void supervision_note_start(const struct run *run)
{
	started = clock_now();
	is_stopped_by_hand = false;
	main_state.is_pausing = false;
	health_begin(run);
}

static bool rule_restarts(const struct run *run)
{
	const struct supervision *rules = &base.supervision;

	if (run->job != job_main() || !run->job || run->stage != RUNNING || run->pid ||
	    run->ended_by || is_stopped_by_hand)
		return false;
	if (rules->restart != RESTART_ON_FAILURE)
		return rules->restart != RESTART_NO;
	return run->report.status &&
	       (!rules->most_restarts || main_state.restarts < rules->most_restarts);
}

/* Once the main job has ended or its time is up, all else ends too, and it starts again. */
bool supervision_advance(struct run *run, bool due)
{
	if (!run->restarting && rule_restarts(run)) {
		pause_time = !pause_time || clock_now() - started >= STEADY_TIME
				     ? SHORTEST_PAUSE
				     : number_min(2 * pause_time, LONGEST_PAUSE);
		run->restarting = main_state.is_pausing = true;
		run->kill_at = clock_after(pause_time);
		main_state.restarts++;
		due = false;
	}
	if (!run->restarting)
		return false;
	if ((run->pid || run->stage == PAUSING) && !due)
		return true;
	if (run->stage == RUNNING) {
		main_state.ends++;
		main_state.status = run->pid ? STATUS_SIGNALLED + SIGKILL : run->report.status;
	}
	run->stage = KILLING;
	spare_discard();
	if (tag_kill_all(runs_is_no_tunnel))
		return true;
	run->stage = PAUSING;
	if (main_state.is_pausing && !due)
		return true;
	run->restarting = false;
	run->kill_at = NEVER;
	run->report = (struct exit_report){ .cpu_time = run->report.cpu_time };
	run_start(run);
	return true;
}

static bool is_told(void)
{
	return told.ends == main_state.ends && told.is_pausing == main_state.is_pausing &&
	       told.health == main_state.health && told.failures == main_state.failures;
}

bool supervision_tell(int control)
{
	/* The next broker knows nothing. */
	if (control < 0)
		told = (struct main_state){ 0 };
	/* So small a frame goes whole or not at all. */
	else if (!is_told() && FRAME_SEND(control, GUEST_VERSION, GUEST_STATE, main_state_wire,
					  &main_state, clock_now()) == 0)
		told = main_state;
	return is_told();
}
