/* Saving a sandbox, and removing images, as both command lines do it. */
#pragma once

#include "model/own_image.h"

/*
 * `name` may be empty, and `changes` are a Dockerfile's instructions. `left_out` gets the mounts
 * and tmpfs, which are also named on stderr. Ends the process on failure.
 */
const struct own_image *saving_save(const char *sandbox, const char *name, strings changes,
				    strings *left_out);

struct removal {
	uint32_t owner;
	bool by_force; /* even with a sandbox, or by an ID that has several names */
	bool all, cache;
};

/* Returns the names that have gone. For each that could not, it says why and sets `failed`. */
strings saving_remove(struct removal how, strings names, bool *failed);
