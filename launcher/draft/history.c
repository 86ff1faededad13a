#include "launcher/draft/history.h"

#include "common/path.h"
#include "launcher/base/removal.h"
#include "launcher/draft/copying.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/git.h"
#include "launcher/draft/risks.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define NEW "git.new"
#define OLD "git.old"

struct noting {
	int files;
	struct manifest *manifest;
};

strings history_stashes(const char *repository)
{
	return git_lines(text_or_empty(
		git_try(repository, WORDS("rev-list", "--walk-reflogs", "refs/stash", "--"))));
}

strings history_tips(const char *origin)
{
	if (!path_exists(origin, ".git"))
		return (strings){ 0 };

	const strings refs =
		git_lines(text_or_empty(git_try(origin, WORDS("rev-list", "--no-walk", "--all"))));
	strings all = history_stashes(origin);

	EACH(commit, refs)
		strings_add(memory, &all, *commit);
	return all;
}

/* A worktree's .git is a file that names a directory in its repository. The draft gets both. */
static void add_worktrees_own(const char *directory, int place, const char *origin)
{
	const char *config = format("%s/" NEW "/config", directory);

	/* These would be the main worktree's. */
	for (const char *const *name =
		     WORDS("index", "config.worktree", "info/sparse-checkout", "logs/HEAD",
			   "modules", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD",
			   "rebase-merge", "rebase-apply", "sequencer");
	     *name; name++) {
		OWNED_FD int parent =
			folder_open(place, format(NEW "/%s", path_parent(memory, *name)), O_PATH);

		tree_remove(parent, folder_name(*name));
	}
	copy_tree(git_do(origin, WORDS("rev-parse", "--absolute-git-dir")), place, NEW, NULL);
	for (const char *const *name = WORDS("commondir", "gitdir", "locked"); *name; name++)
		unlinkat(place, format(NEW "/%s", *name), 0);
	git_do("/", WORDS("config", "--file", config, "core.bare", "false"));
	git_try("/", WORDS("config", "--file", config, "--unset", "core.worktree"));
}

static bool note_as_it_is(void *context, const char *path, const struct stat *st)
{
	const struct noting *noting = context;
	struct version version = version_of(st);

	if (version.mode && path_is_compared(path) && folder_hash(noting->files, path, &version))
		*PUSH(memory, noting->manifest->entries) =
			(struct manifest_entry){ arena_string(memory, path), version,
						 version.stamp };
	return !streq(path, ".git/objects");
}

static _Noreturn void fail(const char *directory)
{
	die(ERROR_DRAFT_FAILED, "cannot replace .git in %.300s: %s; remove that draft", directory,
	    strerror(errno));
}

/* The objects stay, since they are most of it and never change. */
void history_copy(const char *directory, int files, const char *origin, const char *repository,
		  struct manifest *manifest)
{
	OWNED_FD int place = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!tree_remove(place, NEW) || !tree_remove(place, OLD) || mkdirat(place, NEW, 0755) < 0 ||
	    (renameat(files, ".git", place, OLD) < 0 && errno != ENOENT))
		fail(directory);

	OWNED_FD int objects = folder_open(place, OLD "/objects", O_PATH | O_DIRECTORY);

	if (objects >= 0)
		renameat(place, OLD "/objects", place, NEW "/objects");
	copy_tree(repository ? repository : format("%s/.git", origin), place, NEW, NULL);
	if (repository)
		add_worktrees_own(directory, place, origin);
	if (renameat(place, NEW, files, ".git") < 0)
		fail(directory);
	tree_remove(place, OLD);
	EACH(entry, manifest->entries)
		if (path_within(entry->path, ".git"))
			entry->base.mode = 0;
	folder_walk(files, ".git", note_as_it_is, &(struct noting){ files, manifest });
}
