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

/* tmpfs.c: its part for `tmpfs` and `mounts_hidden`. */
MUST_USE bool layout_tmpfs(struct arena *arena, const struct sandbox_info *sandbox,
			   const struct image_info *image, uint32_t occupied, struct layout *layout,
			   struct problem *problem);

/* guest_files.c: the names and the texts of the files in the sandbox's directory. */
pairs layout_guest_files(struct arena *arena, const char *short_id,
			 const struct sandbox_info *info);
