/* Copies a folder for a new draft, in several threads. */
#pragma once

#include "launcher/draft/manifest.h"

/*
 * Into `place` below the open directory `draft`, where "" is its top. Any other place is a git
 * directory, where a file that is there already is replaced. `manifest` may be NULL. Ends the
 * process on failure.
 */
void copy_tree(const char *source, int draft, const char *place, struct manifest *manifest);
