/* What a step prints, on its way to the user. */
#pragma once

#include "launcher/build/recipe.h"
#include "launcher/streams/relay.h"

/*
 * For the next command's stdout, which goes to `fd`. While `company` is above one, each line has
 * the step's number before it.
 */
const struct output_tap *step_output_begin(const struct step *step, int fd,
					   const volatile size_t *company);
void step_output_end(void);
/* What its last lines suggest as the cause of its failure, and a way on; or NULL. */
const char *step_output_advice(void);
