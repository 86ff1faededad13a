/* The covers that a launcher asks for: read-only mounts on single files and directories. */
#pragma once

#include "model/protection.h"

#include <sys/stat.h>

/*
 * Adds a cover at each place where the sandbox has this file. With `text`, the sandbox sees that in
 * its place. False if one has no room, or would overlap another.
 */
bool covers_add(struct arena *arena, cover_list *covers, const char *path, const struct stat *st,
		const char *text);
/* Where the sandbox has this path of the host's, or NULL. */
const char *covers_place_of(struct arena *arena, const char *path);
