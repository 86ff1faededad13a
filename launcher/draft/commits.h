/*
 * The commits that were made in a draft. They are read through a repository of our own, which has
 * links to the draft's objects and refs, and nothing else of it.
 */
#pragma once

#include "launcher/draft/draft.h"

/* The draft's HEAD, or another branch, a tag or a stash, where that has new commits. */
struct tip {
	const char *commit;
	const char *branch; /* "" for a detached HEAD */
	bool is_head;
	strings commits;     /* newest first: an ID, a space and a subject */
	strings paths;	     /* that they change */
	strings risky_paths; /* those of them that may start on the host unasked */
	strings other_paths; /* of HEAD: those of them whose file in the draft is not what it has */
};
typedef LIST(struct tip) tips;

/* The caller holds the draft's lock. */
tips commits_find(const struct sides *sides);
/* The paths of HEAD's, if it is among them. */
strings commits_paths(tips found);
/* Sets its paths, from this repository. */
void tip_examine(const struct sides *sides, const char *repository, struct tip *tip);
/* What its commits do to `other_paths`. */
struct bytes tip_patch(const struct sides *sides, const struct tip *tip);
/* Whether a branch of the checkout's has this commit. */
bool tip_is_kept(const struct draft *draft, const char *commit);

/* Our repository's path. */
const char *commits_repository(const struct draft *draft);
/* Runs git on a commit, and on those before it that are not in `known`. */
struct bytes commits_ask(const char *repository, const char *const *words, const char *commit,
			 strings known);
