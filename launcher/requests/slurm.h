/* The Slurm job that this process runs in, and the allocation that stands for it. */
#pragma once

#include "launcher/requests/own_client.h"

/* Names the job's allocation, if we run in a job and root makes allocations on this machine. */
void slurm_add_allocation(struct spec_options *options);
/* Once: in a job, a sandbox with no allocation is not held to the job's share. */
void slurm_warn_without_allocation(const struct spec_options *options);
/* Adds to ERROR_NO_ALLOCATION where the administrator should look. */
void slurm_explain_absence(struct problem *problem);

bool allocation_has_sandbox(const struct allocation *allocation,
			    const struct sandbox_info *sandbox);
/*
 * What the caller's allocation of that ID has not given to a sandbox yet. 0 if `id` is NULL or
 * unknown.
 */
uint64_t allocation_memory_left(const char *id);
