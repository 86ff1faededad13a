/* The three things without which root in a sandbox would reach the host's files. */
#pragma once

#include "ipc/launcher.h"

MUST_USE bool root_available(int mounter, const struct engine_info *engine,
			     struct problem *problem);
/*
 * Whether the remapped uid is kept out of the engine's data at this path. With a `device`, as a
 * running container's mounts show it, the path is on that file system, wherever that is mounted.
 */
MUST_USE bool root_data_hidden(int mounter, const struct engine_info *engine, const char *device,
			       const char *path, struct problem *problem);
