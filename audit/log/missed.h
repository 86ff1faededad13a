/* The allocations that began or ended while the broker was down. */
#pragma once

#include "common/arena.h"

/* In the run directory, and before the filter, which lets us list nothing. */
void missed_find(struct arena *arena);
/* Once the log is open. What cannot be written now waits for the next start. */
void missed_record(struct arena *arena);
