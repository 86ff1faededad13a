/* Who may send which request, as pure functions. policy_decide then judges work and images. */
#pragma once

#include "policy/policy.h"

/* Root, or a member of the policy's auditors. */
bool policy_is_auditor(const struct policy *policy, const struct caller *caller);

/* The broker asks this of every request, before its handler. */
MUST_USE bool policy_admits(const struct policy *policy, const struct caller *caller,
			    const struct message *message, struct problem *problem);

/* `other` is the caller's sandbox of that name, or NULL if they have none. */
MUST_USE bool policy_allows_link(const struct spec *spec, const char *name,
				 const struct spec *other, struct problem *problem);
/* Of a sandbox that has gone. A guard looks once more after its sandbox's end. */
MUST_USE bool policy_allows_late_guard(const struct policy *policy, const struct caller *caller,
				       struct problem *problem);
