/* A task's tmpfs, sized so that filling them leaves the memory that `rm` needs. */
#pragma once

#include "ipc/launcher.h"

/* Narrows them in `spec`, which has its mounts, if the profile's would not fit together. */
void tmpfs_fit_memory(struct spec_request *spec, const struct profile *profile,
		      const struct view *view);
/*
 * The same for any sandbox of a profile with spares, so that a task can take one that a run left.
 */
void tmpfs_fit_spares(struct spec_request *spec, const struct view *view);
