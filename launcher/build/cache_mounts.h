/* RUN --mount=type=cache. Each cache is one of the user's volumes, so their quota bounds it. */
#pragma once

#include "launcher/build/runner.h"

/* Makes those of the step that are missing. It may start a sandbox, so none may be running. */
void cache_mounts_make(struct runner *runner, const struct step *step,
		       const struct start_image *start_image);
/* The step's, as mounts. One that found no room is not among them. */
mount_list cache_mounts_of(const struct step *step);
/* All of this user's that no build is using. */
void cache_mounts_remove(uint32_t owner);
