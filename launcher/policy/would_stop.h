/* The live sandboxes that a policy would stop if it came into force. */
#pragma once

#include "common/json.h"
#include "policy/policy.h"

struct would_stop {
	json *stops;	   /* an array */
	size_t judged;	   /* how many live ones there are to see */
	const char *scope; /* whose those are, or why there are none */
};

struct would_stop policy_would_stop(const struct policy *policy);
