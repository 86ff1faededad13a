/*
 * A hash of a task's settings, by which a later call knows whether the task's sandbox still fits.
 */
#pragma once

#include "policy/policy.h"

/* Once all else is set. `profile` may be NULL. */
void task_hash_add(struct request *start, pairs rare_options, const struct profile *profile,
		   uint64_t asked_shm_size);
