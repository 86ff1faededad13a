/* Keeps one user's requests with a credential within its rate. Pure. */
#pragma once

#include "model/held.h"

#define RATE_SLOTS 64

/*
 * Requests that came close together share a slot, and all count until its last is old enough. So
 * no span ever has too many, and none is held back for more than a sixtieth of the span too long.
 */
struct rate_use {
	struct rate_slot {
		int64_t first, last; /* on the wall clock */
		uint64_t requests;
	} slots[RATE_SLOTS]; /* the oldest first */
};

/* Counts one more and returns 0, or returns the seconds until one can be counted. */
uint32_t rate_admit(struct rate rate, struct rate_use *use, int64_t now);
