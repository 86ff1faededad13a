/*
 * What a kept container's next run needs, beyond its last sandbox's settings. The broker stores it
 * on disk and never reads it. So it has no credential's value, wherever that was typed.
 */
#pragma once

#include "ipc/launcher.h"

/* For the request that makes the container. `left_out` gets the values that it lacks. */
struct bytes description_make(const struct request *request, const struct profile *profile,
			      pairs *left_out);

/*
 * Fills in the command and what else was asked for. Takes the values that were not stored from
 * `left_out` or else from the shell, and ends the process if one is missing.
 */
void description_restore(const struct resource *container, const struct profile *profile,
			 pairs left_out, struct request *request);

/* Those of them that are no variable's value, so that no shell could give them again. */
pairs description_nameless(pairs left_out);

/* Whether it needs nothing of the shell's. */
bool description_is_whole(struct bytes description, pairs left_out);

/* The command and its variables, for people. A value that was not stored shows as ${NAME}. */
struct command description_command(struct bytes description);
