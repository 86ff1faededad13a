/* Reads a profile's `env.held`. */
#pragma once

#include "policy/egress/rule.h"
#include "policy/load/schema.h"
#include "policy/policy.h"

field_reader held_read; /* held_list */

/* Against the rest of the profile. `node` is that of `held`. */
MUST_USE bool held_check(const struct yaml_source *source, const struct node *node,
			 const struct profile *profile, egress_rules egress);
