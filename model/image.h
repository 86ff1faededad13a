/* An image's settings, in memory. They are its maker's own words. */
#pragma once

#include "common/json.h"
#include "common/wire.h"

struct image_info {
	const char *id, *workdir, *user, *created, *architecture, *os;
	strings entrypoint, cmd, env, volumes;
	const char *description; /* the same again as JSON, in the form of `docker image inspect` */

	/* Only of a user's own image. */
	const char *layers;  /* the ID under which the engine has its files; otherwise NULL */
	strings own_volumes; /* that the user has declared, and the engine knows nothing of */
};

/* From the JSON of `docker image inspect`. What is absent, or of another type, stays empty. */
struct image_info image_from_json(struct arena *arena, json *inspected);
void image_wire(struct wire *wire, struct image_info *image);
