/* Deletes a tree that a sandbox wrote: no symlink is followed, and read-only directories go too. */
#pragma once

#include <stdbool.h>

/* True if it has gone, or was never there. */
bool tree_remove(int parent, const char *name);
