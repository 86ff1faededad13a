/* Devices and allocations: gathers what policy/share.c needs, and applies its answer. */
#pragma once

#include "broker/sandbox/launch.h"

/* From then on the sandbox counts against the quotas, and the sweep leaves it alone. */
MUST_USE bool share_and_enter_table(struct launch *launch);
/* For the sandbox's owning thread. Ends it if its allocation has ended. */
void share_check_allocation(struct sandbox *sandbox);
