#include "launcher/draft/branches.h"

#include "launcher/draft/git.h"

#include <stdio.h>

#define HEADS "refs/heads/"

void tip_fetch(const struct sides *sides, struct tip *tip)
{
	const char *origin = sides->draft->origin;

	git_do(origin, WORDS("-c", "fetch.fsckObjects=true", "-c", "protocol.file.allow=always",
			     "fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
			     commits_repository(sides->draft), tip->commit));
	tip_examine(sides, origin, tip);
}

static const char *commit_at(const char *origin, const char *ref)
{
	return git_try(origin, WORDS("rev-parse", "--verify", "--quiet", ref));
}

static bool precedes(const char *origin, const char *earlier, const char *later)
{
	return git_try(origin, WORDS("merge-base", "--is-ancestor", earlier, later));
}

/* In an index of its own, and only if no file changed on both sides. NULL otherwise. */
static const char *merge(const struct draft *draft, const char *ours, const char *theirs)
{
	const char *origin = draft->origin,
		   *base = git_try(origin, WORDS("merge-base", ours, theirs));

	git_index = format("%s/index", commits_repository(draft));

	const char *tree = base && git_try(origin, WORDS("read-tree", "-i", "-m", "--aggressive",
							 base, ours, theirs))
				   ? git_try(origin, WORDS("write-tree"))
				   : NULL;

	git_index = NULL;
	return tree ? git_try(origin, WORDS("commit-tree", "-p", ours, "-p", theirs, "-m",
					    format("Merge the draft %s", draft->name), tree))
		    : NULL;
}

static bool is_in_mid_operation(const char *origin)
{
	const char *own = git_do(origin, WORDS("rev-parse", "--absolute-git-dir"));

	for (const char *const *name = WORDS("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD",
					     "BISECT_LOG", "rebase-merge", "rebase-apply");
	     *name; name++)
		if (access(format("%s/%s", own, *name), F_OK) == 0)
			return true;
	return false;
}

/* Such as those of a branch that the user has since left, or that they have dropped. */
static bool brings_older_commits(const struct sides *sides, const char *head, const char *commit)
{
	const char *const *count = WORDS("rev-list", "--count", format("^%s", head));
	const char *origin = sides->draft->origin;

	return !streq(commits_ask(origin, count, commit, (strings){ 0 }).data,
		      commits_ask(origin, count, commit, sides->manifest.commits).data);
}

const char *tip_follow(const struct sides *sides, const struct tip *tip)
{
	const struct draft *draft = sides->draft;
	const char *origin = draft->origin, *ref = format(HEADS "%s", tip->branch);
	const char *head = commit_at(origin, "HEAD"), *was = commit_at(origin, ref);
	const char *why = format("gangway draft apply %s", draft->name);
	const bool is_current =
		streq(text_or_empty(git_try(origin, WORDS("symbolic-ref", "HEAD"))), ref);

	if (!*tip->branch || is_in_mid_operation(origin))
		return *tip->branch ? "the checkout is in a merge, a rebase or the like"
				    : "the draft is on no branch";
	if (head && precedes(origin, tip->commit, head))
		return NULL;
	if (head && brings_older_commits(sides, head, tip->commit))
		return "they build on commits that it does not have";

	const bool is_ahead = !head || precedes(origin, head, tip->commit);

	/* A sandbox moves no branch but the one that the user is on, or a new one. */
	if (!is_current && (!is_ahead || (was && !streq(was, tip->commit))))
		return "the checkout is on another branch";

	const char *next = is_ahead ? tip->commit : merge(draft, head, tip->commit);

	if (!next)
		return "git cannot merge them without you";
	/* The index comes first, and a second run finds it done. */
	if (!git_try(origin,
		     head ? WORDS("read-tree", "-i", "-m", head, next)
			  : WORDS("read-tree", "-i", "-m", git_do(origin, WORDS("mktree")), next)))
		return "you have staged other changes to the same files";
	git_do(origin, WORDS("update-ref", "-m", why, ref, next, text_or_empty(was)));
	if (!is_current)
		git_do(origin, WORDS("symbolic-ref", "-m", why, "HEAD", ref));
	return NULL;
}

const char *tip_keep(const struct draft *draft, const struct tip *tip)
{
	const char *origin = draft->origin;
	/* Git can have no folder of branches where it has a branch. */
	const char *prefix = commit_at(origin, HEADS "draft") ? "draft-" : "draft/";
	const char *branch = format("%s%s%s%s", prefix, draft->name, tip->is_head ? "" : "-",
				    tip->is_head ? "" : tip->branch);
	const char *was = commit_at(origin, format(HEADS "%s", branch));

	/* Nothing that is on it may be lost, and it may not move under the user's feet. */
	if (was && !streq(was, tip->commit) &&
	    (!precedes(origin, was, tip->commit) ||
	     !git_try(origin, WORDS("branch", "--force", branch, tip->commit))))
		branch = format("%s-%.12s", branch, tip->commit);
	if (!commit_at(origin, format(HEADS "%s", branch)))
		git_do(origin, WORDS("branch", branch, tip->commit));
	return branch;
}
