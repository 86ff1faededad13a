/* The guard's process: takes an order, holds the sandbox's lease, and answers launchers. */
#include "launcher/base/launcher.h"
#include "launcher/guard/children.h"
#include "launcher/guard/evidence.h"
#include "launcher/guard/guard.h"
#include "launcher/guard/report.h"
#include "launcher/guard/tree.h"
#include "launcher/guard/watch.h"
#include "launcher/requests/guard_link.h"
#include "launcher/requests/own_client.h"

#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define CHECK_INTERVAL 250
/*
 * After a command: by then the guest is quiet again, and the owner's next edit is known to be
 * theirs.
 */
#define CHECK_AFTER_COMMAND 30
#define FRAME_TIMEOUT (5 * SECOND)
/* For a launcher, or the sandbox's end, to wait for the log. */
#define RECORD_TIMEOUT (2 * SECOND)
#define URGENT_RECORD_TIMEOUT 100
/* For `stop` to come for the notes, and for a broker that is down to come back for the record. */
#define NOTES_TIMEOUT (3 * SECOND)
#define BROKER_TIMEOUT HOUR

enum {
	WATCH_PROCESS,
	WATCH_LAUNCHER,
	WATCH_LISTENER,
	WATCH_RENEWAL,
	WATCH_LEASE,
	WATCH_TREE,
	WATCH_WRITES
};

/* One sandbox. Each descriptor is -1 while there is none. */
struct session {
	struct arena arena;
	struct guard_order order;
	int launcher; /* the one that ordered it */
	int listener, lease, process;
	int renewal; /* the connection on which a new lease has been asked for */
	const char *id;
	bool is_over;	/* the sandbox's own processes have gone */
	bool has_ended; /* and so have its children's */
	bool has_failed;
};

static int idle_listener = -1;

static bool receive(int peer, struct arena *arena, struct frame *frame)
{
	return frame_receive(peer, arena, 4 * MAX_REQUEST_SIZE, true, clock_after(FRAME_TIMEOUT),
			     frame) == 0;
}

static bool take_order(struct session *session)
{
	struct frame frame;

	if (!receive(session->launcher, &session->arena, &frame) ||
	    !FRAME_READ(&frame, GUARD_VERSION, GUARD_ORDER, guard_wire_order, &session->order))
		return false;

	struct guard_plan plan = watch_plan(&session->arena, &session->order);
	uint8_t random[16];
	char address[2 * sizeof random + 1];

	randombytes_buf(random, sizeof random);
	guard_children_begin(&plan.protection);
	plan.protection.guard = sodium_bin2hex(address, sizeof address, random, sizeof random);
	session->listener = guard_listen(address);
	return FRAME_SEND(session->launcher, GUARD_VERSION, GUARD_PLAN, guard_wire_plan, &plan,
			  clock_after(FRAME_TIMEOUT)) == 0 &&
	       !plan.problem.code;
}

/* The launch may first have to pull an image. False if it fails. */
static bool take_lease(struct session *session)
{
	struct pollfd watched[] = { { session->launcher, POLLIN }, { tree.fd, POLLIN } };
	struct frame frame;

	while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[0].revents)
		watch_catch_up(false);
	if (!receive(session->launcher, &session->arena, &frame) ||
	    !FRAME_READ(&frame, GUARD_VERSION, GUARD_LEASE, wire_string, &session->id) ||
	    frame.fds.n < LEASE_WRITES)
		return false;
	session->lease = frame.fds.v[LEASE_SOCKET];
	session->process = frame.fds.v[LEASE_PROCESS];
	evidence_begin(session->process,
		       frame.fds.n > LEASE_WRITES ? frame.fds.v[LEASE_WRITES] : -1);
	report_begin(session->id);
	watch_begin();
	/* If the mounts have changed for the worse since the plan, the sandbox never runs. */
	if (!watch_failure())
		fd_write_all(session->lease, "", 1);
	report_load_notes();
	return true;
}

/*
 * A broker that has started again knows nothing of the old lease. The request stays open however
 * slow the answer is: a lease that arrived at a closed connection would close, and end the sandbox.
 */
static void ask_for_lease(struct session *session)
{
	const struct arena set_aside = launcher_set_memory_aside();
	struct message message = { OP_LEASE, .view = { session->id } };
	struct problem problem;

	session->renewal = client_send(own_client(), &message, &problem);
	launcher_restore_memory(set_aside);
}

static void take_new_lease(struct session *session)
{
	const struct arena set_aside = launcher_set_memory_aside();
	OWNED_FD int broker = fd_move(&session->renewal);
	struct problem problem;
	struct frame frame;

	if (client_next(own_client(), broker, FRAME_TIMEOUT, &frame, &problem) && frame.fds.n)
		session->lease = frame.fds.v[LEASE_SOCKET];
	launcher_restore_memory(set_aside);
}

static bool record(int64_t timeout)
{
	const struct arena set_aside = launcher_set_memory_aside();
	bool done = report_flush(clock_after(timeout));

	launcher_restore_memory(set_aside);
	return done;
}

static void end_sandbox(struct session *session)
{
	report_note("ended the sandbox, because %s [guard-failed]", watch_failure());
	session->has_failed = true;
	record(URGENT_RECORD_TIMEOUT);
	/* With no broker to close the lease on. */
	if (session->lease < 0) {
		evidence_kill_all();
		guard_children_kill_readers();
	}
	fd_drop(&session->lease);
	fd_drop(&session->renewal);
}

static void catch_up(struct session *session, bool is_at_rest)
{
	if (session->has_ended)
		return;
	session->is_over = fd_wait(session->process, POLLIN, 0) == 0;
	session->has_ended = !evidence_has_children() && session->is_over;
	if (session->has_ended)
		watch_finish();
	else
		watch_catch_up(is_at_rest);
	if (watch_failure() && !session->has_failed && !session->has_ended)
		end_sandbox(session);
	if (session->has_ended && session->order.may_linger && !tree.failure)
		idle_listener = guard_listen(session->order.idle_address);
}

/* False if the peer has gone. */
static bool answer(struct session *session, int peer)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct frame frame;

	if (peer < 0 || !receive(peer, &scratch, &frame) ||
	    !frame_is(&frame, GUARD_VERSION, GUARD_CATCH_UP))
		return false;
	catch_up(session, true);
	record(RECORD_TIMEOUT);

	strings notes = report_take_notes(&scratch);

	return FRAME_SEND(peer, GUARD_VERSION, GUARD_NOTES, wire_strings, &notes,
			  clock_after(FRAME_TIMEOUT)) == 0;
}

/* Whether any had asked. */
static bool answer_launchers(struct session *session, const struct pollfd *watched)
{
	if (watched[WATCH_LAUNCHER].revents) {
		answer(session, session->launcher);
		fd_drop(&session->launcher);
	}

	OWNED_FD int peer = watched[WATCH_LISTENER].revents ? guard_accept(session->listener) : -1;

	return answer(session, peer);
}

/* The broker sends nothing on a lease but a channel for each child. */
static void hear_lease(struct session *session)
{
	const int channel = socket_accept_channel(session->lease, clock_after(FRAME_TIMEOUT));

	if (channel >= 0)
		guard_children_take(channel);
	else
		fd_drop(&session->lease);
}

/* Fills in `watched`. A child that is starting wakes us too. */
static void await_news(struct pollfd *watched, size_t count, int64_t deadline)
{
	OWNED_ARENA struct arena scratch = { 0 };
	poll_list all = { 0 };

	for (size_t i = 0; i < count; i++)
		*PUSH(&scratch, all) = watched[i];
	guard_children_watch(&scratch, &all);
	poll(all.v, all.n, clock_left(deadline));
	memcpy(watched, all.v, count * sizeof *watched);
}

static void guard(struct session *session)
{
	for (int64_t next_check = clock_after(CHECK_AFTER_COMMAND); !session->has_ended;) {
		struct pollfd watched[] = {
			[WATCH_PROCESS] = { session->is_over ? -1 : session->process, POLLIN },
			[WATCH_LAUNCHER] = { session->launcher, POLLIN },
			[WATCH_LISTENER] = { session->listener, POLLIN },
			[WATCH_RENEWAL] = { session->renewal, POLLIN },
			[WATCH_LEASE] = { session->lease, POLLIN },
			[WATCH_TREE] = { tree.fd, POLLIN },
			[WATCH_WRITES] = { evidence_fd(), POLLIN },
		};

		await_news(watched, ARRAY_LEN(watched), next_check);
		guard_children_advance();
		evidence_drain();
		catch_up(session, false);
		if (answer_launchers(session, watched))
			next_check = number_min(next_check, clock_after(CHECK_AFTER_COMMAND));
		if (watched[WATCH_LEASE].revents && session->lease >= 0)
			hear_lease(session);
		if (watched[WATCH_RENEWAL].revents && session->renewal >= 0)
			take_new_lease(session);
		if (clock_now() >= next_check && !session->has_ended) {
			watch_check_all();
			if (session->lease < 0 && session->renewal < 0 && !session->has_failed)
				ask_for_lease(session);
			next_check = clock_after(CHECK_INTERVAL);
		}
		record(0);
		/*
		 * Each write wakes us, so those of a busy sandbox are left to gather for a moment.
		 */
		if (watched[WATCH_WRITES].revents || watched[WATCH_TREE].revents)
			poll(watched, WATCH_LEASE, 1);
	}
}

/* Notes go to whoever comes for them soon, and else wait for the owner's next sandbox. */
static void hand_in_reports(struct session *session)
{
	for (int64_t deadline = clock_after(NOTES_TIMEOUT);
	     report_has_notes() && clock_now() < deadline;) {
		struct pollfd watched[] = { [WATCH_PROCESS] = { -1 },
					    [WATCH_LAUNCHER] = { session->launcher, POLLIN },
					    [WATCH_LISTENER] = { session->listener, POLLIN } };

		record(0);
		poll(watched, ARRAY_LEN(watched), clock_left(deadline));
		answer_launchers(session, watched);
	}
	report_store_notes();
	if (record(RECORD_TIMEOUT))
		return;
	/* Nobody must wait for us meanwhile. */
	fd_drop(&session->launcher);
	fd_drop(&session->listener);
	fd_drop(&idle_listener);
	for (int64_t deadline = clock_after(BROKER_TIMEOUT);
	     !record(MINUTE) && clock_now() < deadline;)
		poll(NULL, 0, SECOND);
}

static void serve(int launcher)
{
	struct session session = {
		.launcher = launcher, .listener = -1, .lease = -1, .process = -1, .renewal = -1
	};

	if (take_order(&session) && take_lease(&session)) {
		guard(&session);
		fd_drop(&session.lease);
		fd_drop(&session.renewal);
		hand_in_reports(&session);
	}
	fd_drop(&session.launcher);
	fd_drop(&session.listener);
	guard_children_end();
	evidence_end();
	fd_drop(&session.process);
	watch_end();
	arena_free(&session.arena);
}

/* The watches are kept, so the next sandbox on these mounts needs no walk. */
static int await_next_launcher(void)
{
	OWNED_FD int listener = fd_move(&idle_listener);
	int launcher = -1;

	for (int64_t deadline = clock_after(SPARE_IDLE);
	     listener >= 0 && launcher < 0 && clock_now() < deadline;) {
		struct pollfd watched[] = { { listener, POLLIN }, { tree.fd, POLLIN } };

		poll(watched, ARRAY_LEN(watched), clock_left(deadline));
		watch_catch_up(false);
		launcher = watched[0].revents ? guard_accept(listener) : -1;
	}
	return launcher;
}

int guard_main(void)
{
	sigset_t none;

	prctl(PR_SET_NAME, "gangway", 0, 0, 0); /* and not "exe" */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGIO, SIG_IGN); /* a file is opened while we have a lease on it */
	for (int launcher = dup(STDIN_FILENO); launcher >= 0; launcher = await_next_launcher()) {
		dup2(STDERR_FILENO, STDIN_FILENO);
		serve(launcher);
	}
	return 0;
}
