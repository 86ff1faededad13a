/* Asking about images, and the requests for the caller's own. */
#pragma once

#include "launcher/requests/own_client.h"
#include "policy/image.h"

/* As the broker normalises it; or NULL if it is no name. */
const char *image_in_full(const char *name);
/* As people write it; "<none>" for one that has only its ID. */
const char *image_in_short(const char *name);

struct image_facts {
	struct image_info info;
	json *description; /* as in `docker image inspect`; never freed */
};

MUST_USE bool image_ask(struct image_request request, bool may_pull, struct image_facts *facts,
			struct problem *problem);
/* The same by a name, which may be that of one of the caller's own. */
MUST_USE bool image_ask_named(const char *name, bool may_pull, struct image_facts *facts,
			      struct problem *problem);
/* The request for a sandbox's image. */
struct image_request image_of_spec(const struct spec *spec);

/* Says what the image may hold, if its sandboxes had credentials. */
void own_image_warn(const struct own_image *image);

/* The rest end the process on failure. */

struct own_list own_images_list(bool with_cache);
/* As client_prefer_own_image does. */
struct image_request own_image_prefer(struct image_request request, const struct view *view);
void own_image_resolve(struct spec_request *spec, const struct view *view);
/* Returns the digits of its ID. */
const char *own_image_save(struct save_request request);
/* Returns the image as it is listed. */
const struct own_image *own_image_tag(struct tag_request request);
