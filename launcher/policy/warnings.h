/* What `policy check` says of a policy that is valid, but risky or probably mistyped. */
#pragma once

#include "policy/policy.h"

strings policy_warnings(const struct policy *policy);

/* Where `profile` and `warnings` are in scope. */
#define WARN(...)                                                                                  \
	strings_add(memory, warnings,                                                              \
		    format("profile '%s': %s", profile->name, format(__VA_ARGS__)))
