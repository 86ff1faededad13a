/* Reads what a command has printed. */
#pragma once

#include "ipc/minter.h"

/* NULL, or what is wrong with it, in words that follow the command's path. `output` ends in a NUL.
 */
const char *output_read(struct arena *arena, struct bytes output, struct minted *minted);
