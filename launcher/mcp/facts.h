/* What the sandbox can reach, in words for a model. Nothing is started for it. */
#pragma once

#include "launcher/terminal/terminal.h"

/* `longest_timeout` is the server's own, or 0. */
const char *facts_of_sandbox(const struct terminal *terminal, uint64_t longest_timeout);
/*
 * Where a mount has put this path of the host's, or NULL. Clients tell their models the host's
 * paths.
 */
const char *facts_place_of(const struct terminal *terminal, const char *path);
