/* Which hosts can be allowed on request, by whom and for how long. */
#pragma once

#include "policy/policy.h"

/* Whether the caller may allow hosts for this sandbox, or with `revokes` take them away. */
bool policy_is_approver(const struct policy *policy, const struct caller *caller,
			const struct sandbox_info *sandbox, bool revokes);
/* `now` is on the wall clock. `approval` points into the request and the policy. */
MUST_USE bool policy_decide_approval(const struct policy *policy, const struct caller *caller,
				     const struct sandbox_info *sandbox,
				     const struct approval_request *request, int64_t now,
				     struct approval *approval, struct problem *problem);
/* Those that this policy would still give, each for no longer than it would. */
approval_list policy_approvals_in_force(struct arena *arena, const struct policy *policy,
					const struct sandbox_info *sandbox, int64_t now);
