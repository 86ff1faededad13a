/*
 * view and ending: the caller's own part of the policy, and what is known of one of their
 * sandboxes.
 */
#include "broker/host/keys.h"
#include "broker/requests/call.h"
#include "broker/sandbox/endings.h"
#include "broker/sandbox/holdings.h"

static enum sandbox_state find(struct call *call)
{
	call->sandbox = call_find_sandbox(call, call->message.view.sandbox);
	return call->sandbox ? sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE)
			     : SANDBOX_GONE;
}

bool request_view(struct call *call)
{
	struct view view = { call->caller, call_policy(call, &call->arena) };

	/* With the key, a sandbox could test guesses against its placeholders. */
	if (!call->parent)
		view.placeholder_key = keys_for_placeholders(call->caller.uid);
	view.has_sandbox = find(call) == SANDBOX_READY &&
			   sandbox_describe(call->sandbox, &view.sandbox) == SANDBOX_READY;
	if (view.has_sandbox)
		view.sandbox = call_show_sandbox(call, view.sandbox);
	/* So that whoever finds none can use its name and its share of the quota at once. */
	if (call->sandbox && !view.has_sandbox)
		sandbox_await(call->sandbox, SANDBOX_GONE, ENDING_DEADLINE);
	return CALL_REPLY(call, FRAME_VIEW, view_wire, &view);
}

static void add_stopped_container(struct call *call, struct ending *ending)
{
	OWNED_HOLDINGS struct holdings holdings = { 0 };
	const char *name = call->message.view.sandbox;

	if (!holdings_read(&holdings, call->caller.uid, &call->problem))
		return;
	EACH(resource, holdings.all) {
		const strings runs = resource->container.runs;

		if (resource->kind != RESOURCE_CONTAINER || !call_sees(call, resource->parent) ||
		    !(streq(name_within_parent(call_parent_id(call), resource->name), name) ||
		      (strlen(name) >= SHORT_ID_LENGTH && text_after(resource->id, name))))
			continue;
		*ending = endings_find(&call->arena, call->caller.uid, NULL, runs.v[runs.n - 1]);
		ending->kept = arena_string(&call->arena, resource->id);
		ending->status = resource->container.ending.at ? resource->container.ending.status
							       : STATUS_UNKNOWN;
	}
}

bool request_ending(struct call *call)
{
	struct ending ending = { 0 };

	if (find(call) != SANDBOX_READY) {
		ending = call_ending(call, call->message.view.sandbox);
		add_stopped_container(call, &ending);
	}
	return CALL_REPLY(call, FRAME_ENDING, ending_wire, &ending);
}
