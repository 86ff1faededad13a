#include "launcher/options/worktree.h"

#include "launcher/base/launcher.h"
#include "launcher/guard/harmless.h"
#include "launcher/guard/paths.h"
#include "transfer/layer.h"

#include <limits.h>
#include <stdlib.h>

static const char *pointer_in(const char *directory, const char *name, const char *prefix)
{
	const char *path = path_join(memory, directory, name);
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return NULL;
	return git_pointer_path(memory, launcher_read_file(path, 2 * PATH_MAX, &(size_t){ 0 }),
				prefix);
}

static const char *real_path(const char *directory, const char *path)
{
	char real[PATH_MAX];

	return path && realpath(path_join(memory, directory, path), real)
		       ? arena_string(memory, real)
		       : NULL;
}

struct common_directory worktree_common_directory(const char *source, const char *target)
{
	const char *pointer = pointer_in(source, ".git", "gitdir: ");
	const char *own = real_path(source, pointer);
	const char *back = own ? real_path(own, pointer_in(own, "gitdir", "")) : NULL;
	const char *worktrees = own ? path_parent(memory, own) : NULL;

	/*
	 * Anyone who could write here could name any repository. One that names us in turn is ours.
	 */
	if (!back || !streq(back, path_join(memory, source, ".git")) ||
	    !streq(basename(worktrees), "worktrees"))
		return (struct common_directory){ 0 };
	return (struct common_directory){
		path_parent(memory, worktrees),
		format("/%s", layer_clean_path(memory, format("%s/../..",
							      path_join(memory, target, pointer))))
	};
}
