/* Paths as strings. Nothing here touches a file system. */
#pragma once

#include "common/util.h"

/* Absolute, under PATH_MAX, with no empty, "." or ".." component and no trailing slash. */
bool path_is_canonical(const char *path);

/* For canonical paths: what is left of `path` below `directory` ("" if equal), or NULL. */
const char *path_within(const char *path, const char *directory);

static inline bool path_below(const char *path, const char *directory)
{
	return path_within(path, directory) && !streq(path, directory);
}

static inline bool paths_overlap(const char *a, const char *b)
{
	return path_within(a, b) || path_within(b, a);
}
