/* The cache of steps. A step's key stands for all that could make its result another. */
#pragma once

#include "launcher/build/runner.h"

/* After the key before it. The stages that it takes files from must be built. */
const char *keys_of_step(const struct runner *runner, const char *before, const struct step *step);
/* Gives the stage its origin, if its parent is built, and moves it on as far as the cache reaches.
 */
void keys_advance(const struct runner *runner, own_images cache, struct stage *stage);
/* Of the first step from `done` on that needs a stage which is not built; or the count of steps. */
size_t keys_first_blocked(const struct stage *stage);
