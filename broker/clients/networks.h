/* The way to gangway-networks. `process` is the pidfd of a sandbox's first process. */
#pragma once

#include "ipc/networks.h"

/* These two return a descriptor, or -1. */
int networks_add_proxy(const char *hub, int process, struct problem *problem);
int networks_listen(struct listen_question question);

MUST_USE bool networks_add_link_source(int process, struct problem *problem);
/* The address that it got, or 0. */
MUST_USE uint32_t networks_join(struct member_question question, int process,
				struct problem *problem);
MUST_USE bool networks_leave(struct member_question question, struct problem *problem);

MUST_USE bool networks_remove_hub(const char *hub, struct problem *problem);
/* The same with no wait. If it fails, the sweep tries again. */
void networks_abandon_hub(const char *hub);
/* Returns 0 or -errno. */
MUST_USE int networks_list_hubs(struct arena *arena, strings *names);
