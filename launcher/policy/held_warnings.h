/* What `policy check` says of a held credential that is valid, and probably not as meant. */
#pragma once

#include "policy/egress/rule.h"
#include "policy/policy.h"

void held_warn(const struct profile *profile, egress_rules egress, const struct held *held,
	       strings *warnings);
