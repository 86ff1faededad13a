/* Landlock: a process gives up every path but its own, for itself and all that it starts. */
#pragma once

#include "common/arena.h"

/* The kernel's version of it, or 0 if there is none. */
uint32_t landlock_abi(void);

/*
 * A directory stands for all beneath it, and a path that does not exist is left out. Returns 0 or
 * -errno.
 */
MUST_USE int landlock_restrict(strings writable, strings readable);

/*
 * For the broker and its helpers. Exits on failure, but does nothing if the kernel has no Landlock.
 */
void landlock_keep_only(strings writable, strings readable);
