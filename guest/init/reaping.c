/* Collects the processes that have ended, and ends a fork bomb that a command has left behind. */
#include "guest/run.h"

#include <signal.h>
#include <sys/wait.h>

#define SWARM_MEMORY (10 * SECOND)

/* The command whose processes last filled the sandbox, and until when that counts against it. */
static struct {
	uint64_t tag, hits_seen;
	int64_t until;
} swarm;

/*
 * Most of a fork bomb is dead orphans, which hold their places until we reap them. Just after that
 * it looks small, and grows back at once. So it is counted just before.
 */
static void look_for_swarm(void)
{
	uint64_t tag, hits = limits_read().pids;

	if (hits != swarm.hits_seen && tag_largest(&tag) > limits_max_pids() / 2) {
		swarm.tag = tag;
		swarm.until = clock_after(SWARM_MEMORY);
	}
	swarm.hits_seen = hits;
}

static bool is_a_command(pid_t pid)
{
	for (const struct run *run = runs; run; run = run->next)
		if (run->pid == pid)
			return true;
	return false;
}

/* The kernel adds in each child that the command waited for. The peak is the largest one's. */
static void note_usage(struct run *run, const struct rusage *used)
{
	run->leader = 0;
	run->report.measured = true;
	run->report.cpu_time +=
		(uint64_t)((used->ru_utime.tv_sec + used->ru_stime.tv_sec) * SECOND +
			   (used->ru_utime.tv_usec + used->ru_stime.tv_usec) / 1000);
	run->report.peak_memory = (uint64_t)used->ru_maxrss * KIB;
}

void reap(void)
{
	siginfo_t first = { 0 };
	struct rusage used;
	int status;

	if (waitid(P_ALL, 0, &first, WEXITED | WNOHANG | WNOWAIT) < 0 || !first.si_pid)
		return;
	if (!is_a_command(first.si_pid) && swarm.until < clock_after(SWARM_MEMORY / 2))
		look_for_swarm();
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &used)) > 0;) {
		spare_reaped(pid);
		docker_reaped(pid);
		for (struct run *run = runs; run; run = run->next) {
			if (run->leader == pid)
				note_usage(run, &used);
			if (run->pid == pid) {
				run->pid = 0;
				run->report.status =
					(uint32_t)(WIFEXITED(status)
							   ? WEXITSTATUS(status)
							   : STATUS_SIGNALLED + WTERMSIG(status));
			}
		}
	}
}

bool tag_is_live(uint64_t tag)
{
	for (const struct run *run = runs; run; run = run->next)
		if (run->tag == tag && run->pid)
			return true;
	return false;
}

bool reclaim_processes(void)
{
	static uint64_t hits_seen;
	uint64_t tag = 0, hits = limits_read().pids;
	bool ended_any = false;

	if (hits == hits_seen)
		return false;
	if (tag_largest(&tag) <= limits_max_pids() / 2) {
		if (clock_now() >= swarm.until) {
			hits_seen = hits;
			return false;
		}
		tag = swarm.tag;
	}
	if (tag_is_live(tag))
		return false;
	for (int64_t deadline = clock_after(2 * SECOND); tag_kill(tag) && clock_now() < deadline;
	     reap()) {
		ended_any = true;
		poll(NULL, 0, 1);
	}
	swarm.until = 0;
	return ended_any;
}
