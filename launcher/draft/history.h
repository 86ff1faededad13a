/* A draft's own .git. */
#pragma once

#include "launcher/draft/manifest.h"

/* The commits that the checkout's refs name; none if it is no repository. */
strings history_tips(const char *origin);
strings history_stashes(const char *repository);
/*
 * Replaces the one in `files` by a copy of the checkout's, which it prepares in `directory`.
 * `repository` is the git directory that a linked worktree shares, or NULL.
 */
void history_copy(const char *directory, int files, const char *origin, const char *repository,
		  struct manifest *manifest);
