/* `cp`, in either command line. */
#pragma once

#include "ipc/launcher.h"

/* The path in NAME:PATH, or NULL for a host path. */
const char *copy_path_inside(const char *operand);
/* NULL if exactly one of them is NAME:PATH, and otherwise a complaint. */
const char *copy_check(const char *source, const char *destination);
/*
 * `follow` is for a source that is a symlink. `exec` runs the sandbox's half, and returns its
 * status. Returns whether both halves worked.
 */
bool copy_across(const char *source, const char *destination, bool follow,
		 int (*exec)(struct request *request));
