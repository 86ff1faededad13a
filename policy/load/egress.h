/* Reads a profile's `egress`, for profile.c. */
#pragma once

#include "policy/load/schema.h"
#include "policy/policy.h"

field_reader egress_read; /* strings: a line for each rule */

/* What only the whole profile shows. `node` is the profile's. */
MUST_USE bool egress_check(const struct yaml_source *source, const struct node *node,
			   const struct profile *profile);
bool egress_pattern_valid(const char *text);
