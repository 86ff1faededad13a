/*
 * An approval only ever adds a host that `egress` does not mention. So it lifts no rule on methods,
 * paths or addresses, and reaches no host of a credential's. The request is the caller's own text.
 */
#include "policy/approvals.h"

#include "policy/judge.h"
#include "policy/names.h"

#define LONGEST_HOST 253

static bool patterns_match_host(strings patterns, const char *host)
{
	EACH(pattern, patterns)
		if (pattern_match(*pattern, host))
			return true;
	return false;
}

bool policy_is_approver(const struct policy *policy, const struct caller *caller,
			const struct sandbox_info *sandbox, bool revokes)
{
	const struct profile *profile = policy_profile(policy, sandbox->spec.profile);
	const char *group = profile ? profile->on_request.approvers : "";

	return caller->uid == 0 || (caller->uid == sandbox->owner.uid && (revokes || !*group)) ||
	       caller_in_group(caller, group);
}

static bool judge_host(const struct judge *judge, const char *host)
{
	const struct profile *profile = judge->profile;

	if (!text_made_of(host, LOWER_CASE DIGITS ".-_") || strlen(host) > LONGEST_HOST)
		return problem_fail(
			judge->problem, ERROR_BAD_NAME,
			"that is no host's name; give one such as example.org, in lower case");
	if (patterns_match_host(profile->on_request.listed, host))
		return judge_deny(
			judge, "egress", ERROR_HOST_NOT_ALLOWED,
			"profile '%s' has rules of its own for %s, which no approval widens; "
			"see 'gangway policy show'",
			profile->name, host);
	return patterns_match_host(profile->on_request.hosts, host) ||
	       judge_deny(
		       judge, "on_request", ERROR_HOST_NOT_ALLOWED,
		       "profile '%s' does not let %s be allowed on request; ask the administrator "
		       "to add it under egress or on_request",
		       profile->name, host);
}

static bool judge_duration(const struct judge *judge, uint64_t duration)
{
	OWNED_ARENA struct arena arena = { 0 };
	const uint64_t longest = judge->profile->on_request.longest;

	return duration <= longest ||
	       judge_deny(judge, "on_request.for", ERROR_LIMIT_EXCEEDED,
			  "profile '%s' lets a host be allowed for up to %s; ask for that or less",
			  judge->profile->name, limit_format(&arena, LIMIT_LIFETIME, longest));
}

bool policy_decide_approval(const struct policy *policy, const struct caller *caller,
			    const struct sandbox_info *sandbox,
			    const struct approval_request *request, int64_t now,
			    struct approval *approval, struct problem *problem)
{
	const struct judge judge = { .profile = policy_profile(policy, sandbox->spec.profile),
				     .problem = problem };

	*approval = (struct approval){ request->host, now, .approvers = "" };
	if (!judge.profile)
		return problem_fail(problem, ERROR_POLICY_CHANGED,
				    "the sandbox's profile has gone; start a new one");

	const struct on_request *on_request = &judge.profile->on_request;

	if (!policy_is_approver(policy, caller, sandbox, request->revokes))
		return judge_deny(
			&judge, "on_request.approvers", ERROR_NOT_PERMITTED,
			"under profile '%s', only the group %s can allow a host; ask one of "
			"them to run this, with the sandbox's ID %.12s",
			judge.profile->name, on_request->approvers, sandbox->id);
	if (request->revokes)
		return true;
	if (sandbox->spec.network != NETWORK_PROXY)
		return problem_fail(
			problem, ERROR_NETWORK_NOT_ALLOWED,
			"'%s' is not on the network proxy; start one with --network proxy",
			sandbox->name);
	if (!judge_host(&judge, request->host) || !judge_duration(&judge, request->duration))
		return false;
	approval->until =
		now + (int64_t)(request->duration ? request->duration : on_request->longest);
	approval->approvers = on_request->approvers;
	return true;
}

approval_list policy_approvals_in_force(struct arena *arena, const struct policy *policy,
					const struct sandbox_info *sandbox, int64_t now)
{
	const struct judge judge = { .profile = policy_profile(policy, sandbox->spec.profile),
				     .problem = &(struct problem){ 0 } };
	approval_list in_force = { 0 };

	if (!judge.profile)
		return in_force;
	EACH(given, sandbox->approvals) {
		const struct on_request *on_request = &judge.profile->on_request;
		struct approval approval = *given;

		approval.until =
			number_min(given->until, given->since + (int64_t)on_request->longest);
		if (now < approval.until && streq(approval.approvers, on_request->approvers) &&
		    judge_host(&judge, approval.host))
			*PUSH(arena, in_force) = approval;
	}
	return in_force;
}
