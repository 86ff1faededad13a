/* Carries out a stage's steps, as many as can be in one sandbox. */
#pragma once

#include "launcher/build/runner.h"

/*
 * From `stage->done` on, and up to `end`, where it saves. It moves the stage on with each save, and
 * then calls `saved`. It ends the process on failure.
 */
void steps_run(struct runner *runner, struct stage *stage, size_t end,
	       void (*saved)(const struct stage *stage));

/* Of those that are shown; 0 to show none. */
extern size_t steps_in_all;
void steps_show(const struct step *step, bool is_cached);
