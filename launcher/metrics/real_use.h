/* Every live sandbox, with what it really uses. */
#pragma once

#include "ipc/launcher.h"

enum real_use { USE_MEMORY, USE_CPU, USE_PROCESSES, REAL_USES };

struct measured_sandbox {
	struct sandbox_info info;
	uint64_t use[REAL_USES]; /* bytes, microseconds, and a count */
	bool measured[REAL_USES];
};
typedef LIST(struct measured_sandbox) measured_sandboxes;

MUST_USE bool real_use_measure(measured_sandboxes *all, struct problem *problem);
