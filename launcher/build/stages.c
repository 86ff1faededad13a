/*
 * A *job* takes a stage up to its end, or to the first step that needs a stage which is not built.
 * So no sandbox ever waits for another, and room for one is enough.
 */
#include "launcher/build/stages.h"

#include "common/hash.h"
#include "launcher/base/scratch.h"
#include "launcher/base/side.h"
#include "launcher/build/bases.h"
#include "launcher/build/keys.h"
#include "launcher/build/steps.h"
#include "launcher/requests/images.h"
#include "launcher/streams/signals.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MOST_JOBS 4

/* How far a stage is saved. Its job writes this, in memory that we share. */
struct progress {
	size_t done, saves;
	char key[HASH_TEXT_SIZE], id[HASH_TEXT_SIZE];
};

struct board {
	size_t running;
	struct progress progress[MOST_JOBS];
};

struct job {
	struct stage *stage; /* NULL if it is free */
	struct side *side;
	bool had_company;
};

struct schedule {
	struct runner *runner;
	struct board *board;
	struct job jobs[MOST_JOBS];
	size_t room;
};

static struct progress *own_progress;

/* As many as the quota has room for, if the user has no other sandbox. */
static size_t room_for_jobs(const struct runner *runner)
{
	const struct usage *quota = &runner->view.policy.grants.v->quota;
	const uint64_t *asked = runner->like.spec.limits, *usual = runner->profile->limits;
	const uint64_t needs[] = { 1, asked[LIMIT_CPUS] ? asked[LIMIT_CPUS] : usual[LIMIT_CPUS],
				   asked[LIMIT_MEMORY] ? asked[LIMIT_MEMORY]
						       : usual[LIMIT_MEMORY] },
		       bounds[] = { quota->sandboxes, quota->cpus, quota->memory };
	/* In an allocation, the first would take all the memory. */
	uint64_t room = options_need_share(&runner->like.spec.options) ? 1 : MOST_JOBS;

	for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
		if (bounds[i] && needs[i] && bounds[i] / needs[i] < room)
			room = bounds[i] / needs[i];
	return room ? room : 1;
}

static void note_progress(const struct stage *stage)
{
	own_progress->done = stage->done;
	own_progress->saves = stage->result.saves;
	snprintf(own_progress->key, sizeof own_progress->key, "%s", stage->key);
	snprintf(own_progress->id, sizeof own_progress->id, "%s", stage->result.id);
}

static _Noreturn void work(struct schedule *schedule, struct stage *stage, pid_t parent)
{
	struct runner *runner = schedule->runner;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(1);
	if (runner->log >= 0)
		runner->log = scratch_file();
	runner->company = &schedule->board->running;
	runner->has_room_for_two = schedule->room > schedule->board->running;
	runner_open(runner);
	steps_run(runner, stage, keys_first_blocked(stage), note_progress);
	runner_await_stop(runner);
	_exit(0);
}

static void start_job(struct schedule *schedule, struct stage *stage)
{
	const pid_t parent = getpid();
	struct job *job = schedule->jobs;
	bool is_there;

	while (job->stage)
		job++;
	own_progress = &schedule->board->progress[job - schedule->jobs];
	own_progress->done = 0;
	schedule->board->running++;
	*job = (struct job){ stage, side_start(&is_there) };
	if (is_there)
		work(schedule, stage, parent);
	for (job = schedule->jobs; job < schedule->jobs + MOST_JOBS; job++)
		job->had_company |= schedule->board->running > 1;
}

static bool can_go_on(const struct schedule *schedule, const struct stage *stage)
{
	for (const struct job *job = schedule->jobs; job < schedule->jobs + MOST_JOBS; job++)
		if (job->stage == stage)
			return false;
	return stage->key && keys_first_blocked(stage) > stage->done;
}

static struct job *await_any(struct schedule *schedule)
{
	for (siginfo_t child;;) {
		if (waitid(P_ALL, 0, &child, WEXITED | WNOWAIT) < 0) {
			if (errno != EINTR)
				die(ERROR_CANNOT_RUN, "a stage's process is lost; build again");
			continue;
		}
		for (struct job *job = schedule->jobs; job < schedule->jobs + MOST_JOBS; job++)
			if (job->stage && job->side->process == child.si_pid)
				return job;
		waitpid(child.si_pid, NULL, 0);
	}
}

/* Each of the others stops its sandbox first. */
static _Noreturn void give_up(struct schedule *schedule, const struct job *failed)
{
	for (const struct job *job = schedule->jobs; job < schedule->jobs + MOST_JOBS; job++)
		if (job->stage && job != failed && kill(job->side->process, SIGTERM) == 0)
			waitpid(job->side->process, NULL, 0);
	if (failed->side->problem.code == ERROR_BUILD_FAILED)
		failure_status = 1;
	die_of(&failed->side->problem);
}

static void end_job(struct schedule *schedule, struct job *job)
{
	const struct progress *progress = &schedule->board->progress[job - schedule->jobs];
	struct stage *stage = job->stage;

	schedule->board->running--;
	if (!side_await(job->side)) {
		const enum error code = job->side->problem.code;

		if (!job->had_company ||
		    (code != ERROR_QUOTA_EXCEEDED && code != ERROR_HOST_QUOTA_EXCEEDED))
			give_up(schedule, job);
		/* Other sandboxes have taken some of the room, so it gets another turn. */
		schedule->room = schedule->board->running ? schedule->board->running : 1;
		problem_advice = (strings){ 0 };
	}
	if (progress->done) {
		stage->done = progress->done;
		stage->key = arena_string(memory, progress->key);
		stage->result = bases_saved(&stage->origin, arena_string(memory, progress->id),
					    stage->steps.v[stage->done - 1].settings);
		stage->result.saves = progress->saves;
	}
	job->stage = NULL;
}

static void take_from_cache(const struct runner *runner, own_images cache, struct stage *stage)
{
	const size_t before = stage->done;

	keys_advance(runner, cache, stage);
	for (size_t at = before; at < stage->done; at++)
		steps_show(&stage->steps.v[at], true);
}

void stages_build(struct runner *runner, stage_list stages)
{
	const own_images cache = own_images_list(true).images;
	struct schedule schedule = { runner,
				     mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0),
				     .room = room_for_jobs(runner) };

	if (schedule.board == MAP_FAILED)
		die(ERROR_CANNOT_RUN, "cannot start the build: %s; try again", strerror(errno));
	signals_catch(NULL);
	signal(SIGCHLD, SIG_DFL);
	for (;;) {
		EACH(stage, stages)
			take_from_cache(runner, cache, *stage);
		EACH(stage, stages)
			if (schedule.board->running < schedule.room && can_go_on(&schedule, *stage))
				start_job(&schedule, *stage);
		if (!schedule.board->running)
			return;
		end_job(&schedule, await_any(&schedule));
	}
}
