/* Whether this machine has the devices that a policy lists, for `doctor`. */
#pragma once

#include "model/engine.h"
#include "policy/policy.h"

struct device_check {
	const char *message;
	bool fails;
};
typedef LIST(struct device_check) device_checks;

/* None, if no profile has devices. */
device_checks devices_check(const struct engine_info *engine, const struct policy *policy);
