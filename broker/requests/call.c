/* What the handlers share. `call->message` is the caller's own, and proves nothing until judged. */
#include "broker/requests/call.h"

#include "broker/budgets/budgets.h"
#include "broker/clients/accounts.h"
#include "broker/sandbox/endings.h"
#include "policy/access.h"

/* A variable's share of a record, on its way to the formatter and back. */
#define MEMORY_PER_VARIABLE (2 * KIB)

bool call_charge(struct call *call, size_t more)
{
	return budget_take_memory(call->counted_uid, &call->charged,
				  call->arena.size + call->reserved + more) ||
	       problem_fail(&call->problem, ERROR_BUSY,
			    "your requests under way are too large together, or everyone's are; "
			    "wait for some to end");
}

static bool without_values(struct call *call)
{
	return problem_fail(&call->problem, ERROR_POLICY_CHANGED,
			    "the request came without its values, as if the policy had just "
			    "changed; try again");
}

/* Adds the administrator's values. The caller's must all be there. */
static bool complete_values(struct call *call, variables env)
{
	EACH(variable, env) {
		const struct held *held = held_named(call->decision.profile->held, variable->name);

		if (held && *held->source &&
		    !*(variable->value = policy_value_of(&call->arena, call->policy, held)) &&
		    !held->is_minted)
			return problem_fail(&call->problem, ERROR_SECRET_UNAVAILABLE,
					    "the file that holds %s cannot be used; ask the "
					    "administrator to run 'gangway doctor'",
					    held->name);
		if (!variable->value && variable->kind != VARIABLE_DROPPED)
			return without_values(call);
	}
	return true;
}

static bool decide_work(struct call *call, const struct policy *policy)
{
	const struct request *request = &call->message.work;
	struct decision *decision = &call->decision;

	if (!policy_decide(&call->arena, policy, &call->caller, request, decision, &call->problem))
		return false;
	if (request->withheld)
		return without_values(call);
	/* A running sandbox's own variables are names only. */
	if (!call_inherit(call) || !complete_values(call, decision->command.env) ||
	    (request->operation != OP_EXEC && !complete_values(call, decision->spec.env)))
		return false;
	/* For what is still to come: its record, and the copy that goes to the guest. */
	call->reserved = call->request_size +
			 MEMORY_PER_VARIABLE * (decision->spec.env.n + decision->command.env.n +
						decision->file_secrets.n);
	return call_charge(call, 0);
}

bool call_decide(struct call *call)
{
	const struct message *message = &call->message;
	OWNED_POLICY struct policy_in_force *before = call->policy;
	struct sandbox_info info;

	call->decision = (struct decision){ 0 }; /* an earlier one points into `before` */
	call->policy = policy_hold();

	const struct policy *policy = &call->policy->policy;

	if (call->policy != before &&
	    !accounts_name(&call->arena, &call->caller, policy, &call->problem))
		return false;
	if (operation_is_work(message->operation))
		return decide_work(call, policy);
	if (message->operation == OP_CREATE)
		return policy_decide_create(&call->arena, policy, &call->caller, &message->create,
					    &call->decision, &call->problem);
	if (message->operation != OP_SAVE)
		return policy_decide_image(&call->arena, policy, &call->caller,
					   message->operation == OP_TAG ? &message->tag.image
									: &message->image,
					   &call->decision, &call->problem);
	sandbox_describe(call->sandbox, &info);
	return policy_decide_save(&call->arena, policy, &call->caller, &info.spec, &call->decision,
				  &call->problem);
}

struct ending call_ending(struct call *call, const char *name)
{
	/* The end of one that is still being removed is not known yet. */
	if (call->sandbox)
		sandbox_await(call->sandbox, SANDBOX_GONE, ENDING_DEADLINE);
	return endings_find(&call->arena, call->caller.uid, call_parent_id(call), name);
}

/* Callers rely on this code meaning that their command did not run. */
bool call_lacks_sandbox(struct call *call, const char *name, bool only_looks)
{
	const char *why = call_ending(call, name).why;

	/* To ask after a job as its sandbox ends is no denial. */
	call->needs_no_denial = *why && only_looks;
	return problem_fail(&call->problem, ERROR_NO_SUCH_SANDBOX,
			    "you have no sandbox '%.128s'%s%s; see 'gangway ps', or start one",
			    name, *why ? ": " : "", why);
}

bool call_check_link(struct call *call, const char *name)
{
	struct sandbox *other = call_find_sandbox(call, name);
	/* A sandbox's profile never changes, so this needs no lock. */
	bool fits = policy_allows_link(&call->decision.spec, name, other ? &other->info.spec : NULL,
				       &call->problem);

	sandbox_release(other);
	return fits;
}

/* A large reply is charged too, since a caller that does not read makes us hold it. */
bool call_send(struct call *call, uint8_t type, const struct wire *body)
{
	if (body->at > MEMORY_FREE_OF_CHARGE && !call_charge(call, body->at))
		return false;
	return frame_send(call->fd, LAUNCHER_VERSION, type, body, NULL, REPLY_DEADLINE) == 0 ||
	       problem_fail(&call->problem, ERROR_CALLER_GONE, "the caller went away");
}

bool call_name_guard(struct call *call, const struct sandbox_info *sandbox)
{
	const char *address = sandbox->guard;

	return !*address || call->parent || CALL_REPLY(call, FRAME_GUARD, wire_string, &address);
}
