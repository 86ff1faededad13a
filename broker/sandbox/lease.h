/*
 * A sandbox that was started with a guard runs only while that guard does. The guard is a process
 * of the owner's, and holds one end of a socket, its lease. The broker reads nothing else from it.
 */
#pragma once

#include "broker/sandbox/launch.h"

/*
 * Two steps of a launch. The second waits until the guard is ready, so no command goes unwatched.
 */
MUST_USE bool lease_offer(struct launch *launch);
MUST_USE bool lease_confirm(struct launch *launch);

/* For a sandbox that has none, as after an adoption. The guard's end of a new lease, or -1. */
int lease_renew(struct sandbox *sandbox);
/* Has the parent's guard fill `child` in. Returns the channel for the child's lease, or -1. */
int lease_ask_for_child(struct sandbox *parent, struct arena *arena, struct child_protection *child,
			struct problem *problem);
