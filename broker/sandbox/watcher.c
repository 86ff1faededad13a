/*
 * A thread for each sandbox: its deadlines, the policy in force, the guest's end, and the removal.
 * A stop waits for this thread, so until the sandbox has left the table it waits for no write
 * for longer than a second, or three for the ending of a kept container.
 */
#include "broker/sandbox/watcher.h"

#include "broker/clients/accounts.h"
#include "broker/clients/logger.h"
#include "broker/clients/networks.h"
#include "broker/engine/engine.h"
#include "broker/sandbox/changes.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/endings.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/kept.h"
#include "broker/sandbox/members.h"
#include "broker/sandbox/persist.h"
#include "broker/sandbox/proxy_link.h"
#include "broker/sandbox/share.h"
#include "broker/sandbox/sweep.h"
#include "broker/sandbox/table.h"
#include "broker/sandbox/tidying.h"
#include "broker/state/policy_in_force.h"
#include "broker/state/run_files.h"
#include "common/text.h"
#include "common/threads.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define HANG_UP_TIMEOUT (2 * SECOND)
#define LOOK_UP_PAUSE (10 * SECOND)
#define REMOVAL_PAUSE 5
#define CHILDREN_TIMEOUT (30 * SECOND)
/* So that a guest cannot keep the broker busy with its states. */
#define STATE_PAUSE 20

/* For a guard to find a broker that has started again. */
#define LEASE_TIMEOUT (10 * SECOND)

enum { WATCH_WAKE, WATCH_GUEST, WATCH_GUARD };

/* The command's record names each variable as one that enters, so none may have changed since. */
static bool variables_stand(variables recorded, variables now, struct problem *problem)
{
	for (size_t i = 0; i < recorded.n; i++)
		if (recorded.v[i].kind != VARIABLE_DROPPED && recorded.v[i].kind != now.v[i].kind)
			return problem_fail(problem, ERROR_POLICY_CHANGED,
					    "the policy for %s changed while the command waited; "
					    "try again",
					    recorded.v[i].name);
	return true;
}

/* `owner` is NULL for the one that started it. */
static bool judge(struct sandbox *sandbox, const struct caller *owner,
		  const struct command *command, bool look_up, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_POLICY struct policy_in_force *held = policy_hold();
	struct sandbox_info info;
	struct decision decision;

	sandbox_describe(sandbox, &info);
	if (owner)
		info.owner = *owner;

	const struct request request = { OP_EXEC, "", "", .spec = spec_as_request(&info.spec),
					 .command = *command };

	/* This policy may ask about groups that the one at its start did not. */
	if ((look_up && !accounts_name(&arena, &info.owner, &held->policy, problem)) ||
	    !policy_decide(&arena, &held->policy, &info.owner, &request, &decision, problem) ||
	    !variables_stand(command->env, decision.command.env, problem))
		return false;
	sandbox_tighten_deadlines(sandbox, decision.spec.limits);
	return true;
}

bool watcher_judge(struct sandbox *sandbox, const struct command *command, struct problem *problem)
{
	return judge(sandbox, NULL, command, true, problem);
}

bool watcher_judge_owner(struct sandbox *sandbox, const struct caller *owner,
			 struct problem *problem)
{
	return judge(sandbox, owner, &(struct command){ .workdir = "" }, true, problem);
}

/*
 * Returns when to look again. While the directory service is down, the names from the sandbox's
 * start decide whether it runs on. It takes no new command, since each needs its own look-up.
 */
static int64_t recheck(struct sandbox *sandbox)
{
	const struct command none = { .workdir = "" };
	struct problem problem;

	share_check_allocation(sandbox);
	children_check_parent(sandbox);
	proxy_link_update(sandbox); /* first, since the look-up may hang */
	if (sandbox->ending || watcher_judge(sandbox, &none, &problem))
		return NEVER;
	if (problem.code != ERROR_ACCOUNTS_UNAVAILABLE ||
	    !judge(sandbox, NULL, &none, false, &problem))
		sandbox_end(sandbox, END_POLICY, problem.message);
	return clock_after(LOOK_UP_PAUSE);
}

/* A guest gets as many exit records as it was given jobs, so it cannot flood the log. */
static int take_news(struct sandbox *sandbox, int64_t deadline)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct notice notice = { NOTICE_EXIT };
	struct main_state state = { 0 };
	int r = guest_receive_news(sandbox, &arena, deadline, &notice.report, &state);

	if (r == GUEST_STATE) {
		sandbox_set_main_state(sandbox, state);
		changes_publish(sandbox, CHANGE_STATE);
		poll(NULL, 0, STATE_PAUSE);
	}
	if (r == GUEST_ENDED) {
		sandbox->final_report = notice.report;
		sandbox->final_report_arena = arena;
		arena.blocks = NULL;
	}
	if (r != GUEST_EXIT)
		return r;
	if (!sandbox_count_jobs(sandbox, -1, 0))
		return -EBADMSG;
	sandbox_describe(sandbox, &notice.sandbox);
	audit_notice(&notice, false);
	return r;
}

/* Unless it tells of a job, the sandbox ends. This finds out why. */
static void hear_guest(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	int r = take_news(sandbox, clock_after(SECOND));

	if (r == GUEST_EXIT || r == GUEST_STATE)
		return;
	if (r == GUEST_ENDED && sandbox->stopper != NO_UID)
		sandbox_end(sandbox, END_STOPPED, NULL);
	else if (r == GUEST_ENDED)
		sandbox_end(sandbox, END_EXITED,
			    arena_format(&arena, "its command exited with status %u",
					 sandbox->final_report.status));
	else if (r != -ECONNRESET)
		sandbox_end(sandbox, END_GUEST_FAULT, "its first process broke the protocol");
	else if (engine_killed_for_memory(sandbox->process.container, sandbox->last_memory_hit))
		sandbox_end(sandbox, END_OUT_OF_MEMORY, "it hit its memory limit");
	else
		sandbox_end(sandbox, END_VANISHED,
			    "its container was killed or removed, or the engine stopped");
}

/* Whether the record is in the log by now. */
static bool record_end(struct sandbox *sandbox, bool removed)
{
	const struct sandbox_end *end = &sandbox->end;
	struct notice notice = { NOTICE_STOP,
				 .cause = end_cause_names[end->cause],
				 .message = end->detail,
				 .report = sandbox->final_report,
				 .by = end->by,
				 .removed = removed,
				 .may_repeat = sandbox->recovered };

	sandbox_describe(sandbox, &notice.sandbox);
	return audit_notice(&notice, true);
}

static void let_resources_go(struct sandbox *sandbox)
{
	struct sandbox_info info;

	sandbox_describe(sandbox, &info);
	if (info.spec.options.joins.n)
		members_publish(info.owner.uid, NULL);
	if (info.spec.options.docker_socket)
		tidying_after_a_parent();
	else if (spec_has_resources(&info.spec))
		tidying_soon();
}

static void take_last_news(struct sandbox *sandbox)
{
	for (int64_t deadline = clock_after(SECOND); !sandbox->final_report.subject;) {
		const int news = take_news(sandbox, deadline);

		if (news != GUEST_EXIT && (news != GUEST_STATE || clock_now() >= deadline))
			return;
	}
}

void watcher_tear_down(struct sandbox *sandbox)
{
	const char *container = sandbox->process.container;
	int control = sandbox->guest.control;

	children_end(sandbox);
	/* So that it ends even if the engine hangs: all its processes die with the guest. */
	if (control >= 0) {
		socket_send_quit(control);
		take_last_news(sandbox);
	}

	/*
	 * The engine would otherwise start a kill, and take the processors from a `run` as it
	 * returns.
	 */
	if (sandbox->final_report.subject && guest_has_died(sandbox, clock_after(SECOND)))
		poll(NULL, 0, REMOVAL_PAUSE);

	bool removed = !*container || engine_remove(container);
	bool ended =
		removed || (control >= 0 && fd_wait(control, 0, clock_after(HANG_UP_TIMEOUT)) == 0);

	if (!removed)
		text_say("the engine did not remove %s; that will be tried again", container);

	/* So that whoever stops a parent finds its children gone too. */
	children_await(sandbox, clock_after(CHILDREN_TIMEOUT));

	const refused_list refused = proxy_link_end(sandbox, &sandbox->final_report_arena);

	if (sandbox->info.spec.network == NETWORK_PROXY)
		networks_abandon_hub(sandbox->short_id);

	bool tidy = guest_dir_remove(sandbox->short_id);
	bool recorded = !sandbox->on_record || record_end(sandbox, removed);

	if (!recorded)
		persist_keep_end(sandbox);
	kept_note_end(sandbox);
	if (sandbox->on_record) {
		endings_add(sandbox, refused);
		changes_publish(sandbox, CHANGE_GONE);
	}
	arena_free(&sandbox->final_report_arena);
	table_leave(sandbox, ended);
	let_resources_go(sandbox);
	/* This waits out any save of its file. None begins for a sandbox that is ending. */
	HOLD(&sandbox->persisting);
	/* Until the record is written the file stays, so that a later broker would write one. */
	if (recorded)
		persist_forget(sandbox->short_id, removed);
	/* With no container's ID, a create that we gave up on may still go through. */
	if (!removed || !tidy || !recorded || !*container)
		sweep_soon();
}

void *watcher_here(void *held)
{
	struct sandbox *sandbox = held;
	const int64_t lease_deadline = clock_after(LEASE_TIMEOUT);
	/* A child ends with its parent, and that with its guard. */
	const bool has_own_guard = *sandbox->info.guard && !sandbox->info.spec.options.parent;

	sandbox_set_ready(sandbox);
	for (int64_t next_check = recheck(sandbox);;) {
		struct pollfd watched[] = { [WATCH_WAKE] = { sandbox->wake, POLLIN },
					    [WATCH_GUEST] = { sandbox->guest.control, POLLIN },
					    [WATCH_GUARD] = { has_own_guard ? sandbox->guard.lease
									    : -1 } };
		bool lacks_guard = has_own_guard && watched[WATCH_GUARD].fd < 0;
		int64_t deadline = number_min(sandbox_check_deadlines(sandbox),
					      lacks_guard ? lease_deadline : NEVER);

		if (sandbox->ending)
			break;
		poll(watched, ARRAY_LEN(watched), clock_left(number_min(deadline, next_check)));

		/* A guest that keeps talking must not hide this. One that has died is heard out. */
		const bool guard_has_gone = watched[WATCH_GUARD].revents ||
					    (lacks_guard && clock_now() >= lease_deadline);

		if ((watched[WATCH_WAKE].revents &&
		     eventfd_read(sandbox->wake, &(eventfd_t){ 0 }) == 0) ||
		    clock_now() >= next_check)
			next_check = recheck(sandbox);
		else if (watched[WATCH_GUEST].revents &&
			 (!guard_has_gone || guest_has_died(sandbox, 0)))
			hear_guest(sandbox);
		else if (guard_has_gone)
			sandbox_end(sandbox, END_GUARD,
				    "the guard of its mounts ended it, or was killed");
	}
	watcher_tear_down(sandbox);
	sandbox_release(sandbox);
	return NULL;
}

void watcher_start(struct sandbox *sandbox)
{
	sandbox_set_ready(sandbox);
	changes_publish(sandbox, CHANGE_READY);
	sandbox_hold(sandbox);
	if (!thread_start(watcher_here, sandbox)) {
		sandbox_end(sandbox, END_FAILED, "the broker could not start a thread");
		watcher_here(sandbox);
	}
}
