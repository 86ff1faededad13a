/* stop: needs only the kernel's uid. It asks no policy, and no record must be on disk first. */
#include "broker/requests/call.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/guest_link.h"

/*
 * Meanwhile each stays ready, so that its deadlines, a reload and any other stop still hold.
 * False if one cannot give its processes the time.
 */
static bool give_grace(struct call *call, sandbox_list list)
{
	int64_t deadline =
		clock_after(number_min((int64_t)(call->message.stop.grace & INT64_MAX), DAY));

	EACH(sandbox, list)
		if (sandbox_await(*sandbox, SANDBOX_READY, deadline) == SANDBOX_READY &&
		    !guest_supports(*sandbox, &(struct command){ .flags = COMMAND_BUILTIN },
				    &call->problem))
			return false;
	EACH(sandbox, list) {
		(*sandbox)->stopper = call->caller.uid;
		if (sandbox_await(*sandbox, SANDBOX_READY, 0) == SANDBOX_READY)
			guest_terminate(*sandbox);
	}
	EACH(sandbox, list)
		sandbox_await(*sandbox, SANDBOX_ENDING, deadline);
	return true;
}

bool request_stop(struct call *call)
{
	const struct stop_request *request = &call->message.stop;
	sandbox_list list = { 0 };

	if (request->all && call->parent) {
		list = children_list(&call->arena, call->parent);
	} else if (request->all) {
		table_end_spares(&request->owner);
		list = table_list(&call->arena, &request->owner, false);
	} else if (!(*PUSH(&call->arena, list) =
			     call->parent ? call_find_sandbox(call, request->sandbox)
					  : table_find(request->owner, request->sandbox))) {
		return true;
	}

	bool ok = !request->grace || give_grace(call, list);

	call->needs_no_denial = ok; /* by each sandbox's owning thread, as it tears that down */
	for (size_t i = 0; call->needs_no_denial && i < list.n; i++) {
		list.v[i]->stopper = call->caller.uid;
		sandbox_end(list.v[i], END_STOPPED, NULL);
	}

	int64_t deadline = REMOVAL_DEADLINE;

	EACH(sandbox, list) {
		struct sandbox_info info;

		sandbox_describe(*sandbox, &info);
		/*
		 * No more than this, so that the reply is never too large for the caller's budget.
		 */
		info = (struct sandbox_info){
			.id = info.id,
			.name = name_within_parent(call_parent_id(call), info.name),
			.guard = request->owner == call->caller.uid && !call->parent ? info.guard
										     : ""
		};
		if (call->needs_no_denial &&
		    sandbox_await(*sandbox, SANDBOX_GONE, deadline) == SANDBOX_GONE)
			ok &= CALL_REPLY(call, FRAME_SANDBOX, sandbox_wire, &info);
		else if (call->needs_no_denial)
			ok = problem_fail(&call->problem, ERROR_ENGINE_UNAVAILABLE,
					  "'%s' has not ended yet, and the engine does not answer; "
					  "it will be removed once it does",
					  info.name);
		sandbox_release(*sandbox);
	}
	return ok;
}
