/* Who may have which volumes, networks and kept containers, and how many. Pure. */
#pragma once

#include "policy/policy.h"

/* Whether one more fits beside all that its owner has. */
MUST_USE bool policy_has_room_for(const struct profile *profile, enum resource_kind kind,
				  resources all, struct problem *problem);
/* All of a user's volumes share one file system, of the largest size that their grant has. */
uint64_t policy_volumes_size(const struct policy *policy, const struct grant *grant);
/* `network` is the owner's of that name, or NULL if they have none. */
MUST_USE bool policy_allows_join(const struct spec *spec, const char *name,
				 const struct resource *network, struct problem *problem);
/* When a stopped container is removed, or 0. One whose profile has lost `stopped` stays. */
int64_t policy_expiry(const struct policy *policy, const struct resource *container);
/* For a kept container's later run, or a visit. */
MUST_USE bool policy_allows_rerun(const struct sandbox_info *last, const struct sandbox_info *next,
				  struct problem *problem);
