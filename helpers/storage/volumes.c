/*
 * A volume is a directory on its owner's disk. Its files have the ids that a sandbox sees, whatever
 * the engine maps those to. Users write all that is below that directory, so only programs that
 * follow no symlink go there.
 */
#include "common/directory.h"
#include "common/mount_api.h"
#include "common/open_path.h"
#include "helpers/storage/storage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define NOBODY 65534
#define LEAST_ROOM (256 * KIB)

static const char *path_of(const char *name)
{
	return format(VOLUMES_DISK "/%s", name);
}

static const char *unfilled_path_of(const char *name)
{
	return format(VOLUMES_DISK "/" UNFILLED_PREFIX "%s", name);
}

static void delete (const char *path)
{
	if (access(path, F_OK) == 0)
		need(program_run(
			     (struct program){ ARGV("rm", "-rf", "--one-file-system", path) }) == 0,
		     "delete a volume");
}

uint64_t volumes_open(uint64_t size)
{
	if (!disk_exists(VOLUMES_DISK))
		disk_make(VOLUMES_DISK, size);
	disk_mount(VOLUMES_DISK, false);
	return disk_resize(VOLUMES_DISK, size);
}

/* No sandbox has run with one that is unfilled, so what a kill left of it can go. */
bool volume_begin(const char *name)
{
	if (access(path_of(name), F_OK) == 0)
		return false;
	need(errno == ENOENT, "find a volume");
	delete (unfilled_path_of(name));
	need(mkdir(unfilled_path_of(name), 0755) == 0, "make a volume");
	return true;
}

static void give(const char *path, uint32_t uid, uint32_t gid)
{
	need(program_run((struct program){
		     ARGV("chown", "-hR", format("+%u:+%u", uid, gid), path) }) == 0,
	     "give a volume to its user");
}

/* cp gets the two directories as descriptors, since it may not take the way to either. */
static int copy(int from, int to, struct program who)
{
	who.argv = ARGV("cp", "-a", format("/proc/self/fd/%d/.", dup(from)),
			format("/proc/self/fd/%d/.", dup(to)));
	return program_run(who);
}

/* As the sandbox's root, through a mount on which its ids are those of the disk. */
static void copy_with_owners(int from, const char *path, int users)
{
	struct mount_attr map = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint32_t)users };
	int to = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	need(to >= 0 && mount_setattr(to, "", AT_EMPTY_PATH, &map, sizeof map) == 0,
	     "map a volume's ids");
	need(copy(from, to, (struct program){ .users = users, .is_another = true }) == 0,
	     "fill a volume, for which its owner's volumes may have no room");
}

/* What not everyone may read is left out, since a caller's sandbox could not read it either. */
static void copy_what_anyone_can_read(int from, const char *path)
{
	int to = open(path, O_PATH | O_CLOEXEC);
	struct statvfs fs;

	give(path, NOBODY, NOBODY);

	int status = copy(from, to, (struct program){ .is_another = true, .id = NOBODY });

	errno = ENOSPC;
	need(!status || (statvfs(path, &fs) == 0 && fs.f_favail &&
			 fs.f_bavail * fs.f_frsize >= LEAST_ROOM),
	     "fill a volume");
}

/* For a caller, the way to it must be open to anyone too. */
static int open_source(int image, const struct fill_question *question)
{
	setfsgid(question->is_remapped ? 0 : NOBODY);
	setfsuid(question->is_remapped ? 0 : NOBODY);

	const int source = open_path(image, question->path, O_DIRECTORY, RESOLVE_IN_ROOT);

	setfsuid(0);
	setfsgid(0);
	return source;
}

void volume_fill(const struct fill_question *question, int process)
{
	const char *path = unfilled_path_of(question->volume.name);
	strings files = { 0 };
	struct stat st;

	sandbox_enter(process, question->sandbox);

	/* The image alone, without what is mounted over it. */
	const int image = open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
		  users = sandbox_users();

	need(image >= 0, "look at the image");
	sandbox_leave();

	const int from = open_source(image, question);

	directory_list(memory, from, &files);
	if (!question->is_remapped) {
		if (files.n)
			copy_what_anyone_can_read(from, path);
		give(path, question->uid, question->gid);
	} else if (from >= 0) {
		copy_with_owners(from, path, users);
	}
	/* The runtime makes an empty directory of root's wherever the image has none. */
	if (!files.n && stat(path, &st) == 0 && st.st_uid == 0)
		need(chown(path, question->uid, question->gid) == 0, "give a volume to its user");

	const int disk = open(VOLUMES_DISK, O_RDONLY | O_CLOEXEC);

	/* Once it has its name, no crash may bring the other back: that would be deleted. */
	need((!files.n || syncfs(disk) == 0) && rename(path, path_of(question->volume.name)) == 0 &&
		     fsync(disk) == 0,
	     "finish a volume");
}

uint64_t volume_measure(const char *name)
{
	const int output = memfd_create("size", MFD_CLOEXEC);
	char digits[32] = "";

	if (!disk_exists(VOLUMES_DISK))
		return 0;
	disk_mount(VOLUMES_DISK, false);
	unlock();
	/* A file that goes meanwhile makes du fail, and it still gives the sum. */
	program_run((struct program){ ARGV("du", "-sxB1", path_of(name)), output });
	return pread(output, digits, sizeof digits - 1, 0) > 0 ? strtoull(digits, NULL, 10) : 0;
}

void volume_remove(const char *name)
{
	strings entries;

	if (!disk_exists(VOLUMES_DISK))
		return;
	disk_mount(VOLUMES_DISK, false);
	delete (path_of(name));
	delete (unfilled_path_of(name));

	OWNED_FD int disk = open(VOLUMES_DISK, O_RDONLY | O_CLOEXEC);

	need(fsync(disk) == 0 && directory_list(memory, disk, &entries) == 0, "list the volumes");
	EACH(entry, entries)
		if (name_fits_sandbox(*entry) || text_after(*entry, UNFILLED_PREFIX))
			return;
	fd_drop(&disk);
	/* One that is still held stays, and bounds its owner's next volumes too. */
	(void)!disk_remove(VOLUMES_DISK);
}
