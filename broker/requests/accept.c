/*
 * From a connection to its handler. Anyone on the machine can connect, so until a request has been
 * read, all that is known is the kernel's word on who sent it. Reading is bounded in size and time.
 */
#include "broker/requests/accept.h"

#include "broker/budgets/budgets.h"
#include "broker/clients/accounts.h"
#include "broker/host/host.h"
#include "broker/requests/call.h"
#include "broker/sandbox/tidying.h"
#include "common/prompt.h"
#include "common/threads.h"
#include "policy/access.h"
#include "policy/children.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define REQUEST_DEADLINE (5 * SECOND)
#define FLOOD_PAUSE SECOND
#define STOP_REQUEST_SIZE KIB
/*
 * The most that decoding adds for each byte: an empty string becomes a pointer in a doubled list.
 */
#define DECODING_FACTOR 4

/* Starting a thread for each command would add a tenth to its time, so a few wait in accept. */
#define IDLE_THREADS 4
#define SHORTAGE_PAUSE 10
/* So that neither one sandbox nor several can take all of their owner's connections. */
#define MOST_WITH_PARENTS (MAX_CONNECTIONS_PER_USER * 3 / 4)
#define MOST_CALLS_OF_A_PARENT (MAX_CONNECTIONS_PER_USER / 2)

static atomic_uint accepting;

static const struct problem busy = { ERROR_BUSY, "",
				     "you have too many requests under way, or the broker has; "
				     "wait for some to end, or stop a sandbox" };

/* Each operation's kind of record, and its handler. */
static const struct {
	enum record_kind record_kind;
	call_handler *handle;
} operations[OP_COUNT] = {
	[OP_VIEW] = { RECORD_NONE, request_view },
	[OP_RUN] = { RECORD_RUN, request_run },
	[OP_START] = { RECORD_START, request_start },
	[OP_EXEC] = { RECORD_EXEC, request_exec },
	[OP_PREPARE] = { RECORD_SPARE, request_prepare },
	[OP_STOP] = { RECORD_STOP, request_stop },
	[OP_LIST] = { RECORD_NONE, request_list },
	[OP_WATCH] = { RECORD_NONE, request_watch },
	[OP_ENDING] = { RECORD_NONE, request_ending },
	[OP_STATUS] = { RECORD_NONE, request_status },
	[OP_IMAGE] = { RECORD_NONE, request_image },
	[OP_PULL] = { RECORD_PULL, request_image },
	[OP_IMAGES] = { RECORD_NONE, request_images },
	[OP_OWN_IMAGES] = { RECORD_NONE, request_own_images },
	[OP_SAVE] = { RECORD_SAVE, request_save },
	[OP_TAG] = { RECORD_TAG, request_tag },
	[OP_RMI] = { RECORD_RMI, request_rmi },
	[OP_TRACE] = { RECORD_TRACE, request_trace },
	[OP_PRUNE] = { RECORD_PRUNE, request_prune },
	[OP_ALLOCATE] = { RECORD_ALLOCATION, request_allocate },
	[OP_ALLOCATIONS] = { RECORD_NONE, request_allocations },
	[OP_GUARD] = { RECORD_GUARD, request_guard },
	[OP_LEASE] = { RECORD_NONE, request_lease },
	[OP_RESOURCES] = { RECORD_NONE, request_resources },
	[OP_CREATE] = { RECORD_RESOURCE, request_create },
	[OP_REMOVE] = { RECORD_RESOURCE, request_remove },
	[OP_JOIN] = { RECORD_RESOURCE, request_join },
	[OP_LEAVE] = { RECORD_RESOURCE, request_leave },
	[OP_OUTPUT] = { RECORD_NONE, request_output },
	[OP_APPROVE] = { RECORD_APPROVAL, request_approve },
	[OP_REFUSALS] = { RECORD_NONE, request_refusals },
};

static bool unreadable(struct problem *problem, int error)
{
	if (error == -EMSGSIZE)
		return problem_fail(
			problem, ERROR_TOO_LARGE,
			"the request is over 4 MiB; pass large data as a file or on stdin");
	if (error == -ETIMEDOUT)
		return problem_fail(problem, ERROR_REQUEST_TIMEOUT,
				    "the request did not arrive within 5 seconds; send it at once");
	return problem_fail(problem, ERROR_BAD_REQUEST,
			    "the request is malformed or cut short; use the gangway that came with "
			    "this broker");
}

static bool of_another_release(struct problem *problem)
{
	return problem_fail(problem, ERROR_BAD_VERSION,
			    "the request is of another release than the broker; start the program "
			    "again, or ask the administrator to restart gangwayd after an upgrade");
}

/* Each step's memory is charged before it is taken. */
static bool read_request(struct call *call)
{
	int64_t deadline = clock_after(REQUEST_DEADLINE);
	struct frame frame;
	int r = frame_receive_header(call->fd,
				     call->only_to_stop ? STOP_REQUEST_SIZE : MAX_REQUEST_SIZE,
				     false, deadline, &frame);

	if (r < 0)
		return unreadable(&call->problem, r);
	if (frame.version != LAUNCHER_VERSION && frame.version != GUARDS_VERSION)
		return of_another_release(&call->problem);
	if (!call_charge(call, frame.size))
		return false;
	if ((r = frame_receive_body(call->fd, &call->arena, deadline, &frame)) < 0)
		return unreadable(&call->problem, r);
	if (!call_charge(call, DECODING_FACTOR * frame.size))
		return false;

	const bool is_read =
		FRAME_READ(&frame, frame.version, FRAME_REQUEST, message_wire, &call->message);

	if (frame.version !=
	    (is_read ? operation_version(call->message.operation) : LAUNCHER_VERSION))
		return of_another_release(&call->problem);
	if (!is_read)
		return unreadable(&call->problem, -EBADMSG);
	call->request_size = frame.size;
	return call_charge(call, 0);
}

/* Leaves a request that may be handled, or the reason why not. */
static bool admit(struct call *call)
{
	struct problem *problem = &call->problem;

	if (!accounts_identify(&call->arena, call->fd, &call->caller, &call->pid))
		return problem_fail(problem, ERROR_TOO_LARGE,
				    "you are in more than %d groups; leave some", MAX_GROUPS);

	/* The process that connected may be any of the sandbox's users. */
	if (call->parent)
		call->caller = call->parent_info.owner;

	bool named = accounts_name(&call->arena, &call->caller, &call->policy->policy, problem);
	/* A directory service that is down may deny all knowledge of a sandbox's owner. */
	bool nameless_owner = !named && table_usage(call->caller.uid).sandboxes;

	if (named)
		budget_has_account(call->caller.uid);
	else if (problem->code == ERROR_NO_ACCOUNT && !nameless_owner)
		return false;

	/* Stopping needs only the uid, and always works. So does finding out what to stop. */
	const struct problem obstacle = named ? busy : *problem;
	bool may_list = nameless_owner && !call->only_to_stop;

	call->only_to_stop |= !named;

	bool read = read_request(call);
	enum operation operation = call->message.operation;

	if (!call->only_to_stop ||
	    (read && (operation == OP_STOP ||
		      (may_list && operation == OP_LIST && !call->message.list.all_users))))
		return read;
	call->malformed = !read && problem->code == ERROR_BAD_REQUEST;
	*problem = obstacle;
	return false;
}

/*
 * If the denial could only be counted, its connection is held for a second, to slow a flood. One
 * that is kept for stopping is held only after a malformed request.
 */
static void record_refusal(struct call *call, enum record_kind kind)
{
	if (!call_record_refusal(call, kind) && *call->caller.name &&
	    (!call->only_to_stop || call->malformed))
		poll(NULL, 0, FLOOD_PAUSE);
}

/* For the record of a denial. */
static struct resource_change resource_asked_for(const struct message *message)
{
	if (message->operation == OP_CREATE)
		return (struct resource_change){ message->create.kind,
						 .name = message->create.name };
	if (message->operation == OP_REMOVE)
		return (struct resource_change){ message->remove.kind,
						 .name = message->remove.key };
	if (message->operation == OP_JOIN || message->operation == OP_LEAVE)
		return (struct resource_change){ RESOURCE_NETWORK,
						 .name = message->join.join.network };
	return (struct resource_change){ 0 };
}

static bool is_admitted(struct call *call)
{
	return call->parent ? policy_admits_from_parent(&call->arena, &call->parent_info,
							&call->message, &call->problem)
			    : policy_admits(&call->policy->policy, &call->caller, &call->message,
					    &call->problem);
}

static bool handle(struct call *call)
{
	const struct message *message = &call->message;

	if (!admit(call)) {
		record_refusal(call, RECORD_UNREAD);
		return false;
	}
	call->record_kind = operations[message->operation].record_kind;

	const bool may_go_on = is_admitted(call);

	call->resource = resource_asked_for(message);
	if (may_go_on && operations[message->operation].handle(call))
		return true;
	if (call->record_kind && !call->needs_no_denial)
		record_refusal(call, call->record_kind);
	return false;
}

/*
 * Descriptors that a caller leaves unread count against our own uid, and we cannot take them
 * back. So they keep one of that caller's connections for as long as they wait.
 */
static void await_receipt(int fd)
{
	int unread;

	for (int pause = 1; ioctl(fd, TIOCOUTQ, &unread) == 0 && unread > 0;)
		poll(NULL, 0, pause = (int)number_min(2 * pause, SECOND));
}

static void serve(struct call *call)
{
	call->policy = policy_hold();
	if (handle(call))
		frame_send(call->fd, operation_version(call->message.operation), FRAME_DONE, NULL,
			   NULL, REPLY_DEADLINE);
	else
		FRAME_SEND(call->fd, LAUNCHER_VERSION, FRAME_PROBLEM, problem_wire, &call->problem,
			   REPLY_DEADLINE);
	sandbox_release(call->sandbox);
	policy_release(&call->policy);
	arena_free(&call->arena); /* which wipes whatever values the request held */
	call->reserved = 0;
	call_charge(call, 0);
	if (call->sent_descriptors)
		await_receipt(call->fd);
	if (call->has_asked_guard)
		await_receipt(call->parent->guard.lease);
	if (call->to_guard.n) {
		await_receipt(call->to_guard.v[0]);
		prompt_close(&call->to_guard.v[0]);
	}
	prompt_close(&call->fd);
}

/* Serves it here. False if the caller is over budget, or no other thread can go on accepting. */
static bool take(int fd)
{
	struct ucred peer;
	bool known =
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0;
	enum admission admission = known ? budget_connect(peer.uid) : REFUSED;

	/* Each spare occupies one of its owner's connections, so end them for the next try. */
	if (known && admission != ADMITTED)
		table_end_spares(&peer.uid);
	if (admission == REFUSED)
		return false;

	/* Someone must always be left to accept. */
	bool relieved = --accepting > 0 || accept_start();

	if (relieved)
		serve(&(struct call){ .fd = fd,
				      .counted_uid = peer.uid,
				      .only_to_stop = admission == ADMITTED_TO_STOP });
	budget_disconnect(peer.uid);
	accepting++;
	return relieved;
}

static void turn_away(int fd)
{
	FRAME_SEND(fd, LAUNCHER_VERSION, FRAME_PROBLEM, problem_wire, (struct problem *)&busy,
		   clock_now());
	prompt_close_urgently(&fd);
}

/* Of the threads that have nothing to do, those beyond a few end. */
static bool is_surplus(void)
{
	unsigned seen = accepting;

	return seen > IDLE_THREADS && atomic_compare_exchange_strong(&accepting, &seen, seen - 1);
}

static void *accept_calls(void *unused)
{
	accepting++;
	do {
		int fd = accept4(host.listener, NULL, NULL, SOCK_CLOEXEC);

		/* The connection stays in the backlog until a descriptor is free. */
		if (fd < 0) {
			poll(NULL, 0, SHORTAGE_PAUSE);
		} else if (!take(fd)) {
			turn_away(fd);
		}
	} while (!is_surplus());
	return unused;
}

bool accept_start(void)
{
	return thread_start(accept_calls, NULL);
}

static void end_call_of_parent(struct call *call)
{
	budget_disconnect(call->counted_uid);
	call->parent->calls--;
	/* It may have been saving an image. */
	if (call->parent->ending)
		tidying_after_a_parent();
	sandbox_release(call->parent);
	free(call);
}

static void *serve_parent(void *argument)
{
	struct call *call = argument;

	sandbox_await(call->parent, SANDBOX_READY, READY_DEADLINE);
	if (sandbox_describe(call->parent, &call->parent_info) == SANDBOX_READY)
		serve(call);
	else
		prompt_close(&call->fd);
	end_call_of_parent(call);
	return NULL;
}

/* The connections that are kept for stopping stay the owner's. */
static bool take_from_parent(struct sandbox *parent, int fd)
{
	const uint32_t owner = parent->info.owner.uid;
	const enum admission admission =
		parent->calls < MOST_CALLS_OF_A_PARENT &&
				budget_connections(owner) < MOST_WITH_PARENTS
			? budget_connect(owner)
			: REFUSED;
	struct call *call = admission == ADMITTED ? calloc(1, sizeof *call) : NULL;

	if (!call) {
		if (admission != REFUSED)
			budget_disconnect(owner);
		return false;
	}
	*call = (struct call){ .fd = fd, .counted_uid = owner, .parent = parent };
	sandbox_hold(parent);
	parent->calls++;
	if (thread_start(serve_parent, call))
		return true;
	end_call_of_parent(call);
	return false;
}

void *accept_calls_of_parent(void *held)
{
	struct sandbox *parent = held;

	while (fd_wait(parent->listener, POLLIN, NEVER), !parent->ending) {
		int fd = accept4(parent->listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd >= 0 && take_from_parent(parent, fd))
			continue;
		if (fd >= 0)
			turn_away(fd);
		poll(NULL, 0, SHORTAGE_PAUSE);
	}
	sandbox_release(parent);
	return NULL;
}
