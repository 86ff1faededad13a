/* approve and refusals: a host on request, and what the proxy has refused the caller's sandboxes.
 */
#include "broker/requests/call.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/endings.h"
#include "broker/sandbox/persist.h"
#include "broker/sandbox/proxy_link.h"
#include "policy/approvals.h"

#define MOST_APPROVALS_SIZE MIB

static bool is_meant(const struct call *call, const struct sandbox_info *info)
{
	const struct approval_request *request = &call->message.approval;

	return (request->owner == NO_UID || request->owner == info->owner.uid) &&
	       (streq(info->name, request->sandbox) ||
		(strlen(request->sandbox) >= SHORT_ID_LENGTH &&
		 text_after(info->id, request->sandbox))) &&
	       policy_is_approver(&call->policy->policy, &call->caller, info, true);
}

/* The caller's own comes first. Of other users', one that they may not approve for is not there. */
static bool find_named(struct call *call)
{
	const struct approval_request *request = &call->message.approval;
	const sandbox_list all = table_list(&call->arena, NULL, false);
	size_t meant = 0;

	if (request->owner == NO_UID || request->owner == call->caller.uid)
		call->sandbox = table_find(call->caller.uid, request->sandbox);

	const bool is_own = call->sandbox != NULL;

	EACH(sandbox, all) {
		struct sandbox_info info;

		sandbox_describe(*sandbox, &info);
		if (!is_own && is_meant(call, &info) && !meant++)
			call->sandbox = *sandbox;
		else
			sandbox_release(*sandbox);
	}
	return meant <= 1 || problem_fail(&call->problem, ERROR_BAD_NAME,
					  "several users have a sandbox '%.128s'; add --owner USER",
					  request->sandbox);
}

/* A child has its parent's hosts, so an approval for it is one for its parent. */
static bool find_subject(struct call *call, struct sandbox_info *info)
{
	if (!find_named(call))
		return false;
	if (call->sandbox && call->sandbox->info.spec.options.parent) {
		struct sandbox *child = call->sandbox;

		call->sandbox = children_find_parent(child);
		sandbox_release(child);
	}
	if (!call->sandbox ||
	    sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE) != SANDBOX_READY)
		return call_lacks_sandbox(call, call->message.approval.sandbox, false);
	sandbox_describe(call->sandbox, info);
	return true;
}

/* Nothing of it reaches the proxy before it is on record and stored. */
static bool allow(struct call *call, const struct sandbox_info *info)
{
	if (call->sandbox->approvals_size > MOST_APPROVALS_SIZE)
		return problem_fail(&call->problem, ERROR_TOO_LARGE,
				    "it has been allowed hosts too often; start it anew");
	if (policy_approvals_in_force(&call->arena, &call->policy->policy, info, clock_wall()).n >=
	    MAX_APPROVALS)
		return problem_fail(&call->problem, ERROR_TOO_LARGE,
				    "it has %d hosts on request, which is the most; revoke one",
				    MAX_APPROVALS);
	return call_commit(call, RECORD_APPROVAL, info, NULL) &&
	       persist_approval(call->sandbox, &call->policy->policy, call->approval,
				&call->problem);
}

/* Like a stop, this holds even if the log or the state's disk then fails. */
static bool take_back(struct call *call, const struct sandbox_info *info)
{
	bool has_it = false;

	EACH(approval, info->approvals)
		has_it |= streq(approval->host, call->approval.host);
	if (!has_it)
		return problem_fail(
			&call->problem, ERROR_NO_SUCH_APPROVAL,
			"that host is not allowed on request for '%s'; see 'gangway refusals'",
			info->name);
	sandbox_drop_approval(call->sandbox, call->approval.host);
	proxy_links_follow_approvals(call->sandbox);

	const bool is_stored = persist_approval(call->sandbox, &call->policy->policy,
						call->approval, &call->problem);

	call->needs_no_denial = true;
	return call_commit(call, RECORD_APPROVAL, info, NULL) && is_stored;
}

bool request_approve(struct call *call)
{
	const struct approval_request *request = &call->message.approval;
	struct sandbox_info info = { 0 };

	if (!find_subject(call, &info) ||
	    !policy_decide_approval(&call->policy->policy, &call->caller, &info, request,
				    clock_wall(), &call->approval, &call->problem) ||
	    !(request->revokes ? take_back : allow)(call, &info))
		return false;
	proxy_links_follow_approvals(call->sandbox);
	call->needs_no_denial = true;
	return CALL_REPLY(
		call, FRAME_APPROVAL, approval_change_wire,
		(&(struct approval_change){ info.name, info.owner.name, call->approval.until }));
}

bool request_refusals(struct call *call)
{
	const sandbox_list live = table_list(&call->arena, &call->caller.uid, false);
	refusals_list all = endings_refusals(&call->arena, call->caller.uid);

	EACH(sandbox, live) {
		struct sandbox_info info;

		if (sandbox_describe(*sandbox, &info) == SANDBOX_READY) {
			info = sandbox_copy_info(&call->arena, &info);
			*PUSH(&call->arena, all) = (struct sandbox_refusals){
				info.name, info.id, true,
				proxy_link_refusals(*sandbox, &call->arena),
				policy_approvals_in_force(&call->arena, &call->policy->policy,
							  &info, clock_wall())
			};
		}
		sandbox_release(*sandbox);
	}
	if (!call_charge(call, 0))
		return false;
	EACH(refusals, all)
		if (!CALL_REPLY(call, FRAME_REFUSED_OF, sandbox_refusals_wire, refusals))
			return false;
	return true;
}
