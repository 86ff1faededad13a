/* How much room a disk has left, for `doctor` and the metrics. */
#pragma once

#include <stdint.h>

/*
 * The bytes that an unprivileged writer can still use at `path`, which is 0 if no file can be made;
 * or -1. A folder that we may not enter is taken to hold no other file system.
 */
int64_t room_at(const char *path);

/* Where the host sees the folder that the engine calls `data_root`. */
const char *room_engine_path(const char *data_root);
