/*
 * A disk's file is sparse, and gives back what is deleted in it. Two loop devices on one file would
 * destroy it. So the file is locked for as long as a device has it: the device keeps our open file,
 * and goes by itself with the last mount.
 */
#include "common/directory.h"
#include "common/text.h"
#include "helpers/storage/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define BLOCK 4096
#define SMALLEST (8 * MIB)   /* that has a journal */
#define LARGEST (8192 * GIB) /* that a file on ext4 surely can be */
#define RELEASE_TIMEOUT (20 * SECOND)
#define RELEASE_PAUSE 2
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)
/* It takes up what a disk has beyond its bound, and none of the host's room. */
#define BALLAST ".ballast"

static const char *file_of(const char *name)
{
	return format("%s.img", name);
}

static off_t bounded(uint64_t size)
{
	return (off_t)(size < SMALLEST	? SMALLEST
		       : size > LARGEST ? LARGEST
					: size) /
	       BLOCK * BLOCK;
}

bool disk_exists(const char *name)
{
	return access(file_of(name), F_OK) == 0 || errno != ENOENT;
}

void disk_make(const char *name, uint64_t size)
{
	const char *unfinished = format("%s.new", name);
	OWNED_FD int file = open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	OWNED_FD int here = open(".", O_RDONLY | O_CLOEXEC);

	/* The lazy options write no zeros, which a sparse file has already. */
	need(ftruncate(file, bounded(size)) == 0 &&
		     program_run((struct program){ ARGV(
			     "mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-I", "256", "-i", "8192",
			     "-m", "0", "-O", "^resize_inode", "-E",
			     "nodiscard,lazy_itable_init=1,lazy_journal_init=1", unfinished) }) ==
			     0 &&
		     renameat2(here, unfinished, here, file_of(name), RENAME_NOREPLACE) == 0 &&
		     fsync(here) == 0,
	     "make a file system");
}

static int attach_device(int file)
{
	const struct loop_config config = { (uint32_t)file, .info.lo_flags = LO_FLAGS_AUTOCLEAR |
									     LO_FLAGS_DIRECT_IO };
	OWNED_FD int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);

	for (;;) {
		need(control >= 0, "open /dev/loop-control");

		int number = ioctl(control, LOOP_CTL_GET_FREE);
		OWNED_FD int device =
			number < 0 ? -1 : open(format("/dev/loop%d", number), O_RDWR | O_CLOEXEC);

		if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0)
			return fd_move(&device);
		need(errno == EBUSY || errno == ENXIO,
		     "get a loop device"); /* another was quicker */
	}
}

/* While it is open, it cannot go to another file. -1 if no device has this one. */
static int find_device(int file)
{
	OWNED_FD int devices = open("/dev", O_PATH | O_CLOEXEC);
	struct loop_info64 info;
	struct stat st;
	strings names;

	need(fstat(file, &st) == 0 && directory_list(memory, devices, &names) == 0, "list /dev");
	EACH(name, names) {
		OWNED_FD int device = text_made_of(text_or_empty(text_after(*name, "loop")), DIGITS)
					      ? openat(devices, *name, O_RDONLY | O_CLOEXEC)
					      : -1;

		if (device >= 0 && ioctl(device, LOOP_GET_STATUS64, &info) == 0 &&
		    info.lo_device == st.st_dev && info.lo_inode == st.st_ino)
			return fd_move(&device);
	}
	return -1;
}

static int open_device(const char *name, bool alone)
{
	OWNED_FD int file = open(file_of(name), O_RDWR | O_CLOEXEC);
	int device = -1;

	need(file >= 0, "open a disk");
	for (int64_t deadline = clock_after(RELEASE_TIMEOUT); device < 0;) {
		if (flock(file, LOCK_EX | LOCK_NB) == 0)
			return attach_device(file);
		errno = EBUSY;
		need(clock_now() < deadline,
		     "have a disk that a process outside its sandbox still holds");
		if (alone || (device = find_device(file)) < 0)
			poll(NULL, 0, RELEASE_PAUSE);
	}
	return device;
}

static bool is_mounted(const char *name)
{
	struct statx st;

	return statx(AT_FDCWD, name, 0, 0, &st) == 0 && st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

void disk_mount(const char *name, bool alone)
{
	if (alone)
		disk_unmount(name);
	if (is_mounted(name))
		return;

	OWNED_FD int device = open_device(name, alone);
	char path[64] = "";

	mkdir(name, 0700);
	need(readlink(format("/proc/self/fd/%d", device), path, sizeof path - 1) > 0 &&
		     mount(path, name, "ext4", MS_NOSUID | MS_NODEV,
			   "discard,noinit_itable,errors=remount-ro") == 0,
	     "mount a disk");
}

/* Removing the directory also detaches the copies in other mount namespaces. */
void disk_unmount(const char *name)
{
	umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW);
	rmdir(name);
}

/* While it fails, the disk keeps its old size, and each use tries again. */
static bool grow(const char *name, int root, off_t size)
{
	OWNED_FD int device = open_device(name, false);
	uint64_t blocks = (uint64_t)size / BLOCK;

	if (ioctl(device, LOOP_SET_CAPACITY) == 0 && ioctl(root, EXT4_IOC_RESIZE_FS, &blocks) == 0)
		return true;
	text_say("cannot grow a disk (%s); check that gangwayd has CAP_SYS_RESOURCE",
		 strerror(errno));
	return false;
}

/* ext4 cannot shrink while it is in use, so ballast stands in. */
uint64_t disk_resize(const char *name, uint64_t size)
{
	const char *growing = format("%s.growing", name);
	OWNED_FD int root = open(name, O_RDONLY | O_CLOEXEC);
	const off_t wanted = bounded(size);
	struct statvfs fs;
	struct stat st;

	need(stat(file_of(name), &st) == 0, "open a disk");
	if (st.st_size < wanted)
		need((mkdir(growing, 0700) == 0 || errno == EEXIST) &&
			     truncate(file_of(name), wanted) == 0,
		     "grow a disk");
	if (access(growing, F_OK) == 0 &&
	    grow(name, root, st.st_size < wanted ? wanted : st.st_size))
		rmdir(growing);
	if (st.st_size > wanted) {
		OWNED_FD int ballast = openat(root, BALLAST, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		/* If more than the new size is in use, this takes all that is free. */
		if (ftruncate(ballast, st.st_size - wanted) == 0)
			fallocate(ballast, 0, 0, st.st_size - wanted);
	} else {
		unlinkat(root, BALLAST, 0);
	}
	need(fstatvfs(root, &fs) == 0, "measure a disk");
	return fs.f_favail ? fs.f_bavail * fs.f_frsize : 0;
}

/* The blocks of a file that a device still has would stay in use, and count for nobody. */
bool disk_remove(const char *name)
{
	OWNED_FD int file = open(file_of(name), O_RDONLY | O_CLOEXEC);

	disk_unmount(name);
	for (int64_t deadline = clock_after(RELEASE_TIMEOUT);
	     file >= 0 && flock(file, LOCK_EX | LOCK_NB) < 0; poll(NULL, 0, RELEASE_PAUSE))
		if (clock_now() >= deadline)
			return false;
	rmdir(format("%s.growing", name));
	unlink(format("%s.new", name));
	return unlink(file_of(name)) == 0 || errno == ENOENT;
}
