/*
 * Gives a new sandbox the files of a kept container: puts an overlay over its root, with the
 * changes on that container's disk.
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

/* With `userxattr`, the guest can read the changes for a save. */
#define OVERLAY_OPTIONS "lowerdir=/,upperdir=" CHANGES_DIR ",workdir=work,index=off,userxattr"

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

	int tree = tree_clone(name);

	tree_restrict(tree, tmpfs->no_exec ? MOUNT_ATTR_NOEXEC : 0);
	return tree;
}

static void make_point(int root, struct carried *carried, const struct attach_question *question)
{
	carried->point = open_point(root, carried, question);
	if (carried->tree >= 0)
		return;
	if (!question->is_remapped)
		tree_attach(stand_in_for(carried), carried->point);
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

	int disk = tree_clone(name);

	tree_restrict(disk, 0);
	disk_unmount(name);
	unlock();
	return disk;
}

void overlay_attach(const struct attach_question *question, int process)
{
	const int disk = take_disk(question);
	const carried_list all =
		carry_gather(sandbox_enter(process, question->sandbox), question->places);
	struct stat image;

	need(stat("/", &image) == 0, "look at the image");
	carry_set_down(disk);
	make_like(CHANGES_DIR, &image);
	mkdir("work", 0700);
	mkdir("root", 0700);
	need(mount("overlay", "root", "overlay", MS_NOSUID | MS_NODEV, OVERLAY_OPTIONS) == 0,
	     "mount an overlay");

	const int root = open("root", O_PATH | O_CLOEXEC);

	EACH(carried, all)
		make_point(root, carried, question);
	carry_over(all, root, question->is_read_only);
}
