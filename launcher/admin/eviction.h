/* Making sure, as root and without the broker, that an allocation's sandboxes have ended. */
#pragma once

#include "common/arena.h"

struct eviction {
	const char *allocation;
	strings sandboxes;   /* their short ids */
	strings containers;  /* the engine's IDs for them */
	LIST(int) processes; /* descriptors */
	bool has_missed_some;
};

/* Before the broker is told, since it forgets a sandbox that the engine cannot remove. */
void eviction_look(struct eviction *eviction);
/* Looks again, and kills whatever still runs. False unless all have died in time. */
bool eviction_complete(struct eviction *eviction);
