/* The settings of a user's own image. */
#pragma once

#include "helpers/images/catalogue.h"

/* As the engine would describe such an image. False if its settings are no JSON object. */
MUST_USE bool settings_describe(struct arena *arena, const struct own_description *own,
				struct image_info *image, struct problem *problem);
