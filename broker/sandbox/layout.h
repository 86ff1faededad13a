/*
 * Where a sandbox meets the engine and its image. Nothing here is a privilege or a path on the
 * host.
 */
#pragma once

#include "broker/engine/create.h"

/* layout.c. `occupied` is a survey's answer: the places where the image has files. */
MUST_USE bool layout_make(struct arena *arena, const struct sandbox_info *sandbox,
			  const struct engine_info *engine, const struct image_info *image,
			  uint32_t occupied, struct layout *layout, struct problem *problem);

/* Whether the caller's files in its mounts belong to a user of its own, and not to its root. */
static inline bool layout_maps_to_a_user(const struct spec *spec)
{
	return identity_is_remapped(spec->identity) && spec->options.user && spec->mounts.n;
}

/* tmpfs.c: its part for `tmpfs` and `mounts_hidden`. */
MUST_USE bool layout_tmpfs(struct arena *arena, const struct sandbox_info *sandbox,
			   const struct image_info *image, uint32_t occupied, struct layout *layout,
			   struct problem *problem);

/* guest_files.c: the names and the texts of the files in the sandbox's directory. */
pairs layout_guest_files(struct arena *arena, const struct sandbox_info *info);

/* hosts.c: one of those. `live` has the owner's sandboxes, of which it names its peers. */
#define HOSTS_FILE "hosts"
const char *layout_hosts(struct arena *arena, const struct sandbox_info *sandbox,
			 sandbox_infos live);
