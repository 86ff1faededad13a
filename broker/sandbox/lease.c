/* The caller is free to ask for no guard, so nothing here protects the host from the caller. */
#include "broker/sandbox/lease.h"

#include "common/prompt.h"
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define READY_TIMEOUT (30 * SECOND)
#define RENEWAL_PAUSE 20
#define NO_GUARD "the guard of the sandbox's mounts did not answer; try again"

int lease_renew(struct sandbox *sandbox)
{
	int ends[2];

	/* Not a pipe: a splice into one holds its lock, and our close would wait for that. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return -1;
	if (!atomic_compare_exchange_strong(&sandbox->guard.lease, &(int){ -1 }, ends[0])) {
		close(ends[0]);
		close(ends[1]);
		return -1;
	}
	return ends[1];
}

static bool no_guard(struct launch *launch)
{
	return problem_fail(launch->problem, ERROR_GUARD_FAILED, NO_GUARD);
}

bool lease_offer(struct launch *launch)
{
	struct sandbox *sandbox = launch->sandbox;

	if (!*launch->info.guard)
		return true;

	OWNED_FD int lease = lease_renew(sandbox), writes = fd_move(&sandbox->guard.writes);
	const int process = sandbox->guest.process;
	const struct wire id = WIRE_ENCODE(launch->arena, wire_string, &launch->info.id);
	const struct fds fds = {
		{ [LEASE_SOCKET] = lease, [LEASE_PROCESS] = process, [LEASE_WRITES] = writes },
		writes < 0 ? LEASE_WRITES : LEASE_WRITES + 1
	};

	launch->sent_descriptors = lease >= 0 && process >= 0 &&
				   frame_send(launch->guard_fd, GUARDS_VERSION, FRAME_LEASE, &id,
					      &fds, clock_after(5 * SECOND)) == 0;
	return launch->sent_descriptors || no_guard(launch);
}

bool lease_confirm(struct launch *launch)
{
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 }, .msg_iovlen = 1 };
	int lease = launch->sandbox->guard.lease;

	/* A peek takes no descriptor off the queue, and so closes none. */
	return !*launch->info.guard ||
	       (fd_wait(lease, POLLIN, clock_after(READY_TIMEOUT)) == 0 &&
		recvmsg(lease, &message, MSG_PEEK) == 1) ||
	       no_guard(launch);
}

/* Just after a restart of the broker, the guard has yet to come for its lease. */
int lease_ask_for_child(struct sandbox *parent, struct arena *arena, struct child_protection *child,
			struct problem *problem)
{
	const int64_t deadline = clock_after(READY_TIMEOUT);
	struct frame answer;

	while (parent->guard.lease < 0 && !parent->ending && clock_now() < deadline)
		poll(NULL, 0, RENEWAL_PAUSE);

	OWNED_PEER_FD int channel = socket_open_channel(parent->guard.lease, deadline);

	if (channel < 0 ||
	    FRAME_SEND(channel, GUARDS_VERSION, FRAME_CHILD, protection_wire_child, child,
		       deadline) < 0 ||
	    frame_receive(channel, arena, 2 * MAX_COVER_TEXT, false, deadline, &answer) < 0 ||
	    !FRAME_READ(&answer, GUARDS_VERSION, FRAME_CHILD, protection_wire_child, child))
		problem_set(problem, ERROR_GUARD_FAILED, NO_GUARD);
	else if (child->refusal)
		problem_set(problem, ERROR_GUARD_FAILED, "%s", child->refusal);
	else
		return fd_move(&channel);
	return -1;
}
