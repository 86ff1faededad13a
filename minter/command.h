/* Runs one of the administrator's commands, within bounds. */
#pragma once

#include "ipc/minter.h"

/* NULL, and what it printed; or what went wrong, in words that follow the command's path. */
const char *command_run(struct arena *arena, const struct mint_order *order, int64_t timeout,
			struct bytes *output);
