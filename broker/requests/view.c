/*
 * view and ending: the caller's own part of the policy, and what is known of one of their
 * sandboxes.
 */
#include "broker/host/keys.h"
#include "broker/requests/call.h"

static enum sandbox_state find(struct call *call)
{
	call->sandbox = table_find(call->caller.uid, call->message.view.sandbox);
	return call->sandbox ? sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE)
			     : SANDBOX_GONE;
}

bool request_view(struct call *call)
{
	struct view view = { call->caller,
			     policy_for_caller(&call->arena, &call->policy->policy, &call->caller),
			     .placeholder_key = keys_for_placeholders(call->caller.uid) };

	view.has_sandbox = find(call) == SANDBOX_READY &&
			   sandbox_describe(call->sandbox, &view.sandbox) == SANDBOX_READY;
	/* So that whoever finds none can use its name and its share of the quota at once. */
	if (call->sandbox && !view.has_sandbox)
		sandbox_await(call->sandbox, SANDBOX_GONE, ENDING_DEADLINE);
	return CALL_REPLY(call, FRAME_VIEW, view_wire, &view);
}

bool request_ending(struct call *call)
{
	struct ending ending = { 0 };

	if (find(call) != SANDBOX_READY)
		ending = call_ending(call, call->message.view.sandbox);
	return CALL_REPLY(call, FRAME_ENDING, ending_wire, &ending);
}
