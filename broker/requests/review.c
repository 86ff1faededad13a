/* What root and auditors ask of the broker: a trace, a prune, and allocations. */
#include "broker/host/keys.h"
#include "broker/requests/call.h"
#include "broker/state/run_files.h"
#include "policy/access.h"

/* How a value would appear in a log: under our key, and under each earlier or shared one. */
bool request_trace(struct call *call)
{
	struct trace trace = { keys_fingerprint(&call->arena, call->message.trace.value) };

	call->needs_no_denial = call_commit(call, RECORD_TRACE, NULL, &trace.all);
	return call->needs_no_denial && CALL_REPLY(call, FRAME_TRACE, trace_wire, &trace);
}

/* Root's own launcher removes the log's files. This is only the record. */
bool request_prune(struct call *call)
{
	return call->needs_no_denial = call_commit(call, RECORD_PRUNE, NULL, NULL);
}

/* Root's own launcher has written or removed the allocation's file. */
bool request_allocate(struct call *call)
{
	/* First, so that an allocation's sandboxes end even if the log's disk hangs. */
	table_wake(&call->message.allocation.allocation.owner);
	return call->needs_no_denial = call_commit(call, RECORD_ALLOCATION, NULL, NULL);
}

bool request_allocations(struct call *call)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const bool sees_all = policy_is_auditor(&call->policy->policy, &call->caller);
	allocations all = { 0 }, shown = { 0 };

	if (!allocations_read(&scratch, &all, &call->problem))
		return false;
	EACH(allocation, all)
		if (sees_all || allocation->owner == call->caller.uid)
			*PUSH(&scratch, shown) = *allocation;
	return CALL_REPLY(call, FRAME_ALLOCATIONS, allocations_wire, &shown);
}
