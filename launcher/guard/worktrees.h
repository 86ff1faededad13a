/*
 * A repository names each of its linked worktrees by a path of the host's. To the sandbox's git
 * they have all gone, so its `worktree prune` or `gc` would delete their indexes.
 */
#pragma once

#include "model/protection.h"

/* If this is a git directory, covers each such name with one that exists in the sandbox. */
void worktrees_keep(struct arena *arena, const char *directory, cover_list *covers);
