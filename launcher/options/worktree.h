/* A linked worktree keeps its history in another checkout's .git, so git needs that mounted too. */
#pragma once

/* Where that is on the host, and where the worktree's .git file looks for it in the sandbox. */
struct common_directory {
	const char *source, *target;
};

/* For a directory that is mounted at `target`. Both are NULL if it is no linked worktree. */
struct common_directory worktree_common_directory(const char *source, const char *target);
