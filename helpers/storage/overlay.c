/*
 * Gives a new sandbox the files of a kept container: puts an overlay over its root, with the
 * changes on that container's disk, and carries its other mounts over.
 *
 * The engine could start its own container again. But it would read /etc/passwd there as root, and
 * the runtime would look for our guest there, after a sandbox has had its way with both. This way
 * the two only ever see the image. What is on the disk is hostile, and a caller can change
 * it meanwhile through their guest's /proc/PID/root. So no symlink is followed, and every mount
 * point is made before anything of the host's lies where a path could lead into it.
 */
#include "common/mount_api.h"
#include "common/open_path.h"
#include "helpers/storage/storage.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* In the old root, which is about to go. */
#define WORKPLACE "/sys"
/* With `userxattr`, the guest can read the changes for a save. */
#define OVERLAY_OPTIONS "lowerdir=/,upperdir=" CHANGES_DIR ",workdir=work,index=off,userxattr"

struct carried {
	const struct mount_entry *entry;
	struct stat st;
	int point;
	int tree;     /* -1 for a tmpfs that gives way to the disk */
	bool no_exec; /* of such a tmpfs */
};
typedef LIST(struct carried) carried_list;

static int clone_of(const char *path)
{
	OWNED_FD int place = open_path(AT_FDCWD, path, 0, RESOLVE_NO_SYMLINKS);
	int tree = open_tree(place, "",
			     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);

	need(tree >= 0, "carry a mount over");
	return tree;
}

static void restrict_mount(int tree, uint64_t flags)
{
	struct mount_attr change = { .attr_set = flags, .propagation = MS_PRIVATE };

	need(mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0,
	     "restrict a mount");
}

/* Those that lie straight on the root, or on a tmpfs that gives way. Each brings its own along. */
static carried_list gather(mount_table table, strings places)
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
		carried->tree = strings_have(places, entry->point) ? -1 : clone_of(entry->point);
		carried->no_exec = fs.f_flag & ST_NOEXEC;
	}
	return all;
}

/* Makes what is missing of it, as the guest's. */
static int open_point(int root, const struct carried *carried,
		      const struct attach_question *question)
{
	char *rest = arena_string(memory, carried->entry->point + 1);
	int point = dup(root);

	while (rest) {
		const char *name = strsep(&rest, "/");
		const bool is_directory = rest || S_ISDIR(carried->st.st_mode);
		OWNED_FD int above = point;

		if ((is_directory ? mkdirat(above, name, 0755)
				  : mknodat(above, name, S_IFREG | 0644, 0)) == 0)
			(void)!fchownat(above, name, question->uid, question->gid,
					AT_SYMLINK_NOFOLLOW);
		point = open_path(above, name, is_directory ? O_DIRECTORY : 0,
				  RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
		need(point >= 0, format("mount %.300s", carried->entry->point));
	}
	return point;
}

/* Like the directory that it stands for, unless it is there from an earlier run. */
static void make_like(const char *name, const struct stat *st)
{
	if (mkdir(name, 0700) == 0)
		need(chown(name, st->st_uid, st->st_gid) == 0 &&
			     chmod(name, st->st_mode & 07777) == 0,
		     "prepare a disk");
}

/*
 * A caller could write nothing there in the image, and must not get at what the tmpfs hid. So it
 * gets a directory of its own.
 */
static int stand_in_for(const struct carried *tmpfs)
{
	char *name = arena_string(memory, tmpfs->entry->point);

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '%';
	make_like(name, &tmpfs->st);

	int tree = clone_of(name);

	restrict_mount(tree, tmpfs->no_exec ? MOUNT_ATTR_NOEXEC : 0);
	return tree;
}

static void attach(int tree, int point)
{
	need(move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) ==
		     0,
	     "carry a mount over");
}

static void make_point(int root, struct carried *carried, const struct attach_question *question)
{
	carried->point = open_point(root, carried, question);
	if (carried->tree >= 0)
		return;
	if (!question->is_remapped)
		attach(stand_in_for(carried), carried->point);
	else if (text_ends_with(carried->entry->point, "/tmp"))
		(void)!fchmodat(carried->point, ".", 01777,
				0); /* an image may have none of its own */
}

/* It is mounted nowhere but in the sandbox, so it goes with that. */
static int take_disk(const struct attach_question *question)
{
	const char *name = question->container.name;

	if (!disk_exists(name))
		disk_make(name, question->size);
	disk_mount(name, true);
	disk_resize(name, question->size);

	int disk = clone_of(name);

	restrict_mount(disk, 0);
	disk_unmount(name);
	unlock();
	return disk;
}

void overlay_attach(const struct attach_question *question, int process)
{
	const int disk = take_disk(question);
	const carried_list all =
		gather(sandbox_enter(process, question->sandbox), question->places);
	struct stat image;

	need(stat("/", &image) == 0 &&
		     move_mount(disk, "", AT_FDCWD, WORKPLACE, MOVE_MOUNT_F_EMPTY_PATH) == 0 &&
		     fchdir(disk) == 0,
	     "attach a disk");
	make_like(CHANGES_DIR, &image);
	mkdir("work", 0700);
	mkdir("root", 0700);
	need(mount("overlay", "root", "overlay", MS_NOSUID | MS_NODEV, OVERLAY_OPTIONS) == 0,
	     "mount an overlay");

	const int root = open("root", O_PATH | O_CLOEXEC);

	EACH(carried, all)
		make_point(root, carried, question);
	EACH(carried, all)
		if (carried->tree >= 0)
			attach(carried->tree, carried->point);
	restrict_mount(root, question->is_read_only ? MOUNT_ATTR_RDONLY : 0);
	/* This moves the guest's root too. */
	need(fchdir(root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
		     umount2(".", MNT_DETACH) == 0,
	     "change the sandbox's root");
}
