/* The images in an archive of `docker save`, or of OCI's layout. It may be hostile. */
#pragma once

#include "common/json.h"

struct archived_image {
	strings names;
	json *config;
	LIST(int) layers; /* files, from the lowest on; one can come more than once */
	strings digests;  /* of each, once it is plain */
};
typedef LIST(struct archived_image) archived_images;

/*
 * No name in it becomes a path of the host's. `room` bounds what it holds. It ends the process at
 * whatever cannot be loaded.
 */
archived_images contents_read(int archive, uint64_t room);
