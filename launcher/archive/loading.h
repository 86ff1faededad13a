/* docker load. A layer is unpacked in a sandbox, so the engine gets no archive. */
#pragma once

#include "launcher/build/runner.h"

/* `tell` gets Docker's line for each name. It ends the process on failure. */
void loading_load(struct runner *runner, int archive, void (*tell)(const char *line));
