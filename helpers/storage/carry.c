/* Exchanges the root of a sandbox in which nothing has run, and carries its other mounts over. */
#include "common/mount_api.h"
#include "common/open_path.h"
#include "helpers/storage/storage.h"

#include <sys/statvfs.h>

/* In the old root, which is about to go. */
#define WORKPLACE "/sys"

int tree_clone(const char *path)
{
	OWNED_FD int place = open_path(AT_FDCWD, path, 0, RESOLVE_NO_SYMLINKS);
	int tree = open_tree(place, "",
			     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);

	need(tree >= 0, "carry a mount over");
	return tree;
}

void tree_restrict(int tree, uint64_t flags)
{
	struct mount_attr change = { .attr_set = flags, .propagation = MS_PRIVATE };

	need(mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0,
	     "restrict a mount");
}

void tree_attach(int tree, int point)
{
	need(move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) ==
		     0,
	     "carry a mount over");
}

/* Those that lie straight on the root, or on a tmpfs that gives way. Each brings its own along. */
carried_list carry_gather(mount_table table, strings places)
{
	carried_list all = { 0 };
	uint64_t root = 0;

	EACH(entry, table)
		if (streq(entry->point, "/"))
			root = entry->id;
	EACH(entry, table) {
		bool is_bare = entry->parent == root;
		struct statvfs fs;

		EACH(other, all)
			is_bare |= other->tree < 0 && other->entry->id == entry->parent;
		if (!is_bare)
			continue;

		struct carried *carried = PUSH(memory, all);

		need(lstat(entry->point, &carried->st) == 0 && statvfs(entry->point, &fs) == 0,
		     "carry a mount over");
		carried->entry = entry;
		carried->tree = strings_have(places, entry->point) ? -1 : tree_clone(entry->point);
		carried->no_exec = fs.f_flag & ST_NOEXEC;
	}
	return all;
}

void carry_set_down(int tree)
{
	need(move_mount(tree, "", AT_FDCWD, WORKPLACE, MOVE_MOUNT_F_EMPTY_PATH) == 0 &&
		     fchdir(tree) == 0,
	     "attach the sandbox's files");
}

void carry_over(carried_list all, int root, bool is_read_only)
{
	EACH(carried, all)
		if (carried->tree >= 0)
			tree_attach(carried->tree, carried->point);
	tree_restrict(root, is_read_only ? MOUNT_ATTR_RDONLY : 0);
	/* This moves the guest's root too. */
	need(fchdir(root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
		     umount2(".", MNT_DETACH) == 0,
	     "change the sandbox's root");
}
