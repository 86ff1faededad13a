/* Builds the container. Every field is ours; nothing is left to the image or the engine. */
#pragma once

#include "broker/engine/engine.h"

/* What follows from a sandbox and its image together. */
struct layout {
	pairs variables; /* the image's ENV, without the names that we set */
	tmpfs_list
		tmpfs; /* what stays of the profile's, and all that the mounts and volumes need */
	bool mounts_hidden; /* a symlink in the image could lead one destination through another */
};

struct container_plan {
	const struct sandbox_info *sandbox; /* as the policy filled it in */
	const char *short_id;
	const struct engine_info *engine;
	const struct layout *layout;
	pairs binds;	       /* from a staging path to a destination */
	const char *layers;    /* of a user's own image, or NULL */
	strings utility_words; /* for the guest, if this is a utility container and no sandbox */
};

/* Starts nothing. `id` takes CONTAINER_ID_SIZE bytes, and may be set even on failure. */
MUST_USE bool engine_create(struct arena *arena, const struct container_plan *plan, char *id,
			    bool *disk_enforced, struct problem *problem);
