/* A RUN, with its variables and its mounts, in the sandbox that is running. */
#pragma once

#include "launcher/build/runner.h"

/* `volumes` are the sandbox's. It ends the process on failure. */
void run_step(struct runner *runner, const struct stage *stage, const struct step *step,
	      mount_list volumes);
