#include "launcher/draft/applying.h"

#include "launcher/draft/folder.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#define CHANGED_IN_BOTH "it has also changed in the checkout"

/* A folder goes with its last file, unless the draft still has it. */
static void remove_parents(const struct sides *sides, const char *path)
{
	while (!streq(path = path_parent(memory, path), ".")) {
		OWNED_FD int kept = folder_open(sides->files, path, O_PATH | O_DIRECTORY);
		OWNED_FD int above = folder_open(sides->checkout, path_parent(memory, path),
						 O_PATH | O_DIRECTORY);

		if (kept >= 0 || unlinkat(above, folder_name(path), AT_REMOVEDIR) < 0)
			return;
	}
}

/* Returns 0 or -errno. */
static int write_copy(int content, uint32_t mode, int directory, const char *name)
{
	if (S_ISLNK(mode)) {
		const char *target = arena_read(memory, content, PATH_MAX, &(size_t){ 0 });

		return target && symlinkat(target, directory, name) == 0 ? 0 : -errno;
	}

	OWNED_FD int file = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const int r = file < 0 ? -errno : folder_copy_content(content, file);

	return r < 0 ? r : fchmod(file, mode & ACCESSPERMS) < 0 || fsync(file) < 0 ? -errno : 0;
}

static bool is_unchanged(int top, const char *path, const struct version *seen)
{
	return stamps_equal(folder_look(top, path).stamp, seen->stamp);
}

static const char *replace(const struct sides *sides, const struct change *change, int directory,
			   const char *temporary)
{
	const char *name = folder_name(change->path);
	struct version seen;
	OWNED_FD int content = folder_open_content(sides->files, change->path, &seen);
	const int r = content < 0 ? -errno
				  : write_copy(content, change->draft.mode, directory, temporary);

	if (r < 0)
		return strerror(-r);
	if (!stamps_equal(seen.stamp, change->draft.stamp) ||
	    !is_unchanged(sides->files, change->path, &seen))
		return "the sandbox is still changing it";
	if (!is_unchanged(sides->checkout, change->path, &change->checkout))
		return CHANGED_IN_BOTH;
	unlinkat(directory, name, AT_REMOVEDIR);
	return renameat(directory, temporary, directory, name) < 0 || fsync(directory) < 0
		       ? strerror(errno)
		       : NULL;
}

const char *change_apply(const struct sides *sides, struct change *change)
{
	const char *temporary = format(".gangway-%s.part", sides->draft->name), *failure = NULL;

	if (change->is_conflict || !is_unchanged(sides->checkout, change->path, &change->checkout))
		return CHANGED_IN_BOTH;

	OWNED_FD int directory = folder_open_parent(sides->checkout, change->path);

	if (directory < 0)
		return errno == ELOOP || errno == ENOTDIR
			       ? "in the checkout, a link or a file stands for one of its folders"
			       : strerror(errno);
	/* One may be left from a run that was killed. */
	unlinkat(directory, temporary, 0);
	if (change->draft.mode) {
		failure = replace(sides, change, directory, temporary);
		unlinkat(directory, temporary, 0);
	} else if (unlinkat(directory, folder_name(change->path), 0) == 0) {
		remove_parents(sides, change->path);
	} else {
		failure = strerror(errno);
	}
	if (failure)
		return failure;
	change->checkout = folder_look(sides->checkout, change->path);
	change->is_shared = true;
	return NULL;
}

void changes_settle(struct sides *sides, draft_changes changes)
{
	const struct manifest sorted = sides->manifest;
	manifest_entries added = { 0 };

	EACH(change, changes) {
		if (!change->is_shared)
			continue;
		if (change->checkout.mode && change->checkout.size <= LARGEST_HASHED)
			folder_hash(sides->checkout, change->path, &change->checkout);
		*(manifest_find(&sorted, change->path) ?: PUSH(memory, added)) =
			(struct manifest_entry){ change->path, change->checkout,
						 change->draft.stamp };
	}
	EACH(entry, sorted.entries)
		*PUSH(memory, added) = *entry;
	sides->manifest.entries = added;
}
