/* A launch's volumes, and what making one takes. */
#pragma once

#include "broker/sandbox/launch.h"

/* Has the owner's disk mounted, at the size that the policy gives it now. */
MUST_USE bool volumes_open_disk(const struct policy *policy, const struct decision *decision,
				uint32_t owner, bool for_a_new_one, struct problem *problem);

/* With `launch->holdings` open: makes those that are missing, and fills in `launch->unfilled`. */
MUST_USE bool volumes_prepare(struct launch *launch);
/* Where the mounter finds one, within STORAGE_DIR. */
const char *volumes_path(const struct launch *launch, const char *name);
/* Once the sandbox's user is known. It closes the holdings. */
MUST_USE bool volumes_fill(struct launch *launch);
