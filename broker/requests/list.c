/* list and watch: the caller's sandboxes that are ready, or for root and auditors everyone's. */
#include "broker/requests/call.h"
#include "broker/sandbox/changes.h"
#include "broker/sandbox/proxy_link.h"
#include "policy/approvals.h"

#include <poll.h>
#include <sys/eventfd.h>

typedef bool sandbox_sender(struct call *call, struct sandbox_info *info);

static bool send_each(struct call *call, struct list_request request, sandbox_sender *send)
{
	sandbox_list list = table_list(&call->arena, request.all_users ? NULL : &call->caller.uid,
				       request.spares);
	bool ok = true;

	EACH(sandbox, list) {
		struct sandbox_info info;

		/* Just after a restart, its guest has yet to dial again. */
		if (sandbox_describe(*sandbox, &info) == SANDBOX_ADOPTING)
			sandbox_await(*sandbox, SANDBOX_READY, READY_DEADLINE);
		if (ok &&
		    sandbox_describe(*sandbox, &info) ==
			    (request.spares ? SANDBOX_SPARE : SANDBOX_READY) &&
		    call_sees(call, info.spec.options.parent)) {
			info.container = (*sandbox)->process.container;
			info.lost = proxy_link_lost_names(*sandbox, &call->arena);
			info.approvals = policy_approvals_in_force(
				&call->arena, &call->policy->policy, &info, clock_wall());
			if (info.owner.uid != call->caller.uid)
				info.guard = "";
			info = call_show_sandbox(call, info);
			ok = send(call, &info);
		}
		sandbox_release(*sandbox);
	}
	return ok;
}

static bool send_listed(struct call *call, struct sandbox_info *info)
{
	return CALL_REPLY(call, FRAME_SANDBOX, sandbox_wire, info);
}

bool request_list(struct call *call)
{
	return send_each(call, call->message.list, send_listed);
}

static bool send_existing(struct call *call, struct sandbox_info *info)
{
	struct sandbox_change change = { CHANGE_EXISTS, *info };

	return CALL_REPLY(call, FRAME_CHANGE, sandbox_change_wire, &change);
}

/* Waits for changes, and sends them. */
static bool send_changes(struct call *call, struct subscriber *subscriber)
{
	struct pollfd watched[] = { { call->fd }, { subscriber->wake, POLLIN } };
	OWNED_ARENA struct arena arena = { 0 };
	encoded_changes changes;

	poll(watched, ARRAY_LEN(watched), -1);
	if (watched[0].revents)
		return problem_fail(&call->problem, ERROR_CALLER_GONE, "the caller went away");
	eventfd_read(subscriber->wake, &(eventfd_t){ 0 });

	bool is_whole = changes_take(subscriber, &arena, &changes);

	EACH(change, changes)
		if (!call_send(call, FRAME_CHANGE, change))
			return false;
	return is_whole || problem_fail(&call->problem, ERROR_OUTPUT_FAILED,
					"events came faster than they were read, and some were "
					"lost; read them sooner");
}

/* A sandbox that starts just then may be told twice, but no change falls between the two parts. */
bool request_watch(struct call *call)
{
	OWNED_FD int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	struct subscriber subscriber = { call->caller.uid, wake,
					 call->parent ? &call->parent_info : NULL };

	if (wake < 0)
		return problem_fail(&call->problem, ERROR_BUSY,
				    "the broker is out of descriptors; try again later");
	changes_subscribe(&subscriber);
	if (send_each(call, (struct list_request){ 0 }, send_existing))
		while (send_changes(call, &subscriber))
			continue;
	changes_unsubscribe(&subscriber);
	return false;
}
