/* The caller's uid is the kernel's word. All of a message is the caller's own. */
#include "policy/access.h"

bool policy_is_auditor(const struct policy *policy, const struct caller *caller)
{
	return caller->uid == 0 || caller_in_group(caller, policy->auditors);
}

static bool need(bool is_met, const char *otherwise, struct problem *problem)
{
	return is_met || problem_fail(problem, ERROR_NOT_PERMITTED, "%s", otherwise);
}

bool policy_admits(const struct policy *policy, const struct caller *caller,
		   const struct message *message, struct problem *problem)
{
	static const char others_images[] = "only root can see or remove other users' images; "
					    "leave out --owner and --all-users";
	static const char others_resources[] = "only root can see or remove what other users have; "
					       "leave out --owner and --all-users";
	const bool is_root = caller->uid == 0;

	switch (message->operation) {
	case OP_STOP:
		return need(is_root || message->stop.owner == caller->uid,
			    "only root can stop another user's sandboxes; leave out --owner",
			    problem);
	case OP_LIST:
		return need(!message->list.all_users || policy_is_auditor(policy, caller),
			    "only root and auditors can see other users' sandboxes; leave out "
			    "--all-users",
			    problem);
	case OP_OWN_IMAGES:
		return need(is_root || (!message->own_images.all_users &&
					message->own_images.owner == caller->uid),
			    others_images, problem);
	case OP_RMI:
		return need(is_root || message->rmi.owner == caller->uid, others_images, problem);
	case OP_RESOURCES:
		return need(is_root || (!message->resources.all_users &&
					message->resources.owner == caller->uid),
			    others_resources, problem);
	case OP_REMOVE:
		return need(is_root || message->remove.owner == caller->uid, others_resources,
			    problem);
	case OP_TRACE: /* anyone else could test guesses against the log */
		return need(policy_is_auditor(policy, caller),
			    "only root and auditors can trace a value; ask one of them", problem);
	case OP_PRUNE:
	case OP_ALLOCATE:
		return need(
			is_root,
			"only root can prune the log or change allocations; ask the administrator",
			problem);
	case OP_RUN:
	case OP_START:
	case OP_PREPARE:
		return need(!message->work.spec.options.parent,
			    "only its parent can start a child; run docker in that sandbox",
			    problem);
	/* One of the policy_decide functions judges these. */
	case OP_EXEC:
	case OP_IMAGE:
	case OP_PULL:
	case OP_SAVE:
	case OP_TAG:
	case OP_CREATE:
	case OP_JOIN:
	case OP_APPROVE:
	/* These are answered only with what is the caller's own, or anyone's to know. */
	case OP_VIEW:
	case OP_WATCH:
	case OP_ENDING:
	case OP_STATUS:
	case OP_IMAGES:
	case OP_ALLOCATIONS:
	case OP_GUARD:
	case OP_LEASE:
	case OP_LEAVE:
	case OP_OUTPUT:
	case OP_REFUSALS:
		return true;
	case OP_COUNT:
		break;
	}
	return need(false, "there is no such request; use the gangway that came with this broker",
		    problem);
}

bool policy_allows_link(const struct spec *spec, const char *name, const struct spec *other,
			struct problem *problem)
{
	return (other && streq(other->profile, spec->profile)) ||
	       problem_fail(problem, ERROR_LINK_NOT_ALLOWED,
			    "you have no sandbox '%.128s' of profile '%s', and a "
			    "link joins no others; start that one first",
			    name, spec->profile);
}

bool policy_allows_late_guard(const struct policy *policy, const struct caller *caller,
			      struct problem *problem)
{
	const struct grant *grant = policy_grant(policy, caller);

	return (grant && grant->profiles.n) ||
	       problem_fail(problem, ERROR_NO_GRANT,
			    "you have no such sandbox, and no grant; ask the administrator");
}
