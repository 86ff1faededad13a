/*
 * Applies an overlay's upper directory to our own root, in a utility container. The mounter has
 * inspected the overlay as a whole, and that verdict holds only if the result is the same. So this
 * follows no symlink, and any failure fails the save.
 */
#include "common/directory.h"
#include "guest/guest.h"
#include "ipc/utility.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define OPAQUE "user.overlay.opaque"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A file with several names, by the first that it got. */
struct first_name {
	ino_t inode;
	const char *path;
};

/* As the mounter counts. It skips the mount points themselves, so there is room for those. */
#define BLOCK (4 * KIB)
#define MOUNT_POINTS MIB

static struct arena lasting;
static uint64_t bytes_left, room;

static void need(bool is_met, const char *path)
{
	if (!is_met)
		err(1, "cannot copy %s", path);
}

static strings names_in(struct arena *arena, int directory, const char *path)
{
	strings names;

	need((errno = -directory_list(arena, directory, &names)) == 0, path);
	return names;
}

static bool is_mount_point(int parent, const char *name)
{
	struct statx st;

	return statx(parent, name, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* A directory that leads to a mount point stays, with nothing else in it. */
static void delete (int parent, const char *name, const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };

	if (is_mount_point(parent, name) || unlinkat(parent, name, 0) == 0 || errno == ENOENT)
		return;

	OWNED_FD int directory = openat(parent, name, DIRECTORY_FLAGS);
	const strings names = names_in(&arena, directory, path);

	EACH(entry, names)
		delete (directory, *entry, path);
	need(unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOTEMPTY, path);
}

static int by_inode(const void *a, const void *b)
{
	const ino_t first = ((const struct first_name *)a)->inode,
		    second = ((const struct first_name *)b)->inode;

	return (first > second) - (first < second);
}

/* NULL if this is the first. */
static const char *earlier_name(const struct stat *st, const char *path)
{
	static void *tree;
	struct first_name *own = arena_alloc(&lasting, sizeof *own);

	*own = (struct first_name){ st->st_ino, arena_string(&lasting, path) };

	struct first_name **found = tsearch(own, &tree, by_inode);

	need(found, path);
	return *found == own ? NULL : (*found)->path;
}

static void copy_file(int from, int to, const char *name, const char *path)
{
	OWNED_FD int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	OWNED_FD int copy = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t sent;

	while ((sent = sendfile(copy, source, NULL, GIB)) > 0)
		continue;
	need(sent == 0, path);
}

static void copy_other(int from, int to, const char *name, const char *path, const struct stat *st)
{
	const char *earlier = st->st_nlink > 1 ? earlier_name(st, path) : NULL;
	char target[PATH_MAX] = "";

	/* A name counts only for its share, but the file comes whole, even if its others are
	 * hidden. */
	if (!earlier && S_ISREG(st->st_mode)) {
		errno = EDQUOT;
		need((uint64_t)st->st_size <= bytes_left, path);
		bytes_left -= (uint64_t)st->st_size;
	}
	if (earlier)
		need(linkat(AT_FDCWD, earlier, to, name, 0) == 0, path);
	else if (S_ISREG(st->st_mode))
		copy_file(from, to, name, path);
	else if (S_ISLNK(st->st_mode))
		need(readlinkat(from, name, target, sizeof target - 1) > 0 &&
			     symlinkat(target, to, name) == 0,
		     path);
	else
		need(mkfifoat(to, name, 0600) == 0, path);
}

static void apply_directory(int from, int to, const char *path);

static void copy_directory(int from, int to, const char *name, const char *path)
{
	OWNED_FD int source = openat(from, name, DIRECTORY_FLAGS);
	struct stat st;
	char mark = 0;

	if ((fgetxattr(source, OPAQUE, &mark, 1) == 1 && mark == 'y') ||
	    (fstatat(to, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(st.st_mode)))
		delete (to, name, path);
	mkdirat(to, name, 0700);

	OWNED_FD int copy = openat(to, name, DIRECTORY_FLAGS);

	need(copy >= 0, path);
	apply_directory(source, copy, path);
}

/* The mode comes after the owner, whose change clears setuid bits. */
static void copy_attributes(int to, const char *name, const char *path, const struct stat *st)
{
	need(fchownat(to, name, st->st_uid, st->st_gid, AT_SYMLINK_NOFOLLOW) == 0 &&
		     (S_ISLNK(st->st_mode) || fchmodat(to, name, st->st_mode & 07777, 0) == 0) &&
		     utimensat(to, name, (struct timespec[]){ st->st_atim, st->st_mtim },
			       AT_SYMLINK_NOFOLLOW) == 0,
	     path);
}

static void count(const struct stat *st, const char *path)
{
	const uint64_t bytes = S_ISREG(st->st_mode) ? (uint64_t)st->st_size / st->st_nlink : 0;

	errno = EDQUOT;
	need(room / BLOCK > bytes / BLOCK, path);
	room -= (bytes / BLOCK + 1) * BLOCK;
}

static void apply_directory(int from, int to, const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };
	const strings names = names_in(&arena, from, path);
	struct stat st;

	EACH(name, names) {
		const char *below = arena_format(&arena, "%s/%s", path, *name);

		need(fstatat(from, *name, &st, AT_SYMLINK_NOFOLLOW) == 0, below);
		if (streq(below, GUEST_DIR) || is_mount_point(to, *name))
			continue;
		if (!S_ISCHR(st.st_mode))
			count(&st, below);
		if (S_ISDIR(st.st_mode)) {
			copy_directory(from, to, *name, below);
		} else {
			delete (to, *name, below);
			/* A device is the mark of a deletion, and no image has a socket. */
			if (S_ISCHR(st.st_mode) || S_ISSOCK(st.st_mode))
				continue;
			copy_other(from, to, *name, below, &st);
		}
		copy_attributes(to, *name, below, &st);
	}
}

int changes_apply(const char *from, uint64_t measured)
{
	room = bytes_left = measured + MOUNT_POINTS;
	apply_directory(open(from, DIRECTORY_FLAGS), open("/", DIRECTORY_FLAGS), "");
	return UTILITY_DONE;
}
