/* From tar archives to the guest's streams or a directory, a piece at a time. */
#pragma once

#include "common/hash.h"
#include "transfer/layer.h"

/* An archive may be plain or compressed. Each function is false with `problem` set. */

MUST_USE bool tar_to_stream(int archive, int stream, struct problem *problem);
/* For `struct gathering`. It leaves a file that is no archive at its start. */
int tar_unpack_for_add(const struct layer_writer *writer, int fd, const char *name);

struct tar_layer {
	int archive;
	const char *name;
	uint64_t *room;	     /* as in `struct reader` */
	int removals, files; /* get a stream each, to be applied in this order */

	bool has_removals;
	const char *digest; /* of the plain archive */
};

/* For GUEST_APPLY_LAYER. */
MUST_USE bool tar_layer_to_stream(struct tar_layer *layer, struct problem *problem);
/* Into the working directory, and nowhere else. `room` bounds what the files take. */
MUST_USE bool tar_unpack_here(int archive, uint64_t room, struct problem *problem);
