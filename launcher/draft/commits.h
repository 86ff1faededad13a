/*
 * The commits that were made in a draft. They are read through a repository of our own, which has
 * links to the draft's objects and refs, and nothing else of it.
 */
#pragma once

#include "launcher/draft/draft.h"

/* The draft's HEAD, another branch or its stash, where that has new commits. */
struct tip {
	const char *commit;
	const char *branch; /* "" for a detached HEAD */
	bool is_head;
	strings commits;     /* newest first: an ID, a space and a subject */
	strings risky_paths; /* what they change that may start on the host unasked */
};
typedef LIST(struct tip) tips;

/* The caller holds the draft's lock. */
tips commits_find(const struct sides *sides);

/* Of a commit in this repository, and those before it that are not in `known`. */
strings commits_risky_paths(const char *repository, const char *commit, strings known);
/* Our repository's path. */
const char *commits_repository(const struct draft *draft);
