/* Builds stages side by side, each in a process of its own, as far as they and the quota allow. */
#pragma once

#include "launcher/build/runner.h"

/* Each must come after those that it needs. It ends the process on failure. */
void stages_build(struct runner *runner, stage_list stages);
