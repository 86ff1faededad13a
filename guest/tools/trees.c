/* Removes and moves trees in a sandbox of a build. What is mounted is in no image, and stays. */
#include "common/directory.h"
#include "common/text.h"
#include "guest/guest.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static _Noreturn void cannot(const char *what, const char *path)
{
	errx(1, "cannot %s %s: %s%s", what, text_printable(&(struct arena){ 0 }, path),
	     strerror(errno),
	     errno == EPERM || errno == EACCES
		     ? "; that takes the capabilities CHOWN, FOWNER and DAC_OVERRIDE"
		     : "");
}

bool trees_is_mount(const char *path)
{
	struct statx st;

	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* The paths of what it holds; none if it is no directory. */
static strings paths_in(struct arena *arena, const char *directory)
{
	OWNED_FD int fd = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	strings names = { 0 };

	if (fd < 0 ? errno != ENOENT && errno != ENOTDIR && errno != ELOOP
		   : (errno = -directory_list(arena, fd, &names)))
		cannot("read", directory);
	EACH(name, names)
		*name = arena_format(arena, "%s/%s", streq(directory, "/") ? "" : directory, *name);
	return names;
}

void trees_empty(const char *directory)
{
	OWNED_ARENA struct arena arena = { 0 };
	const strings paths = paths_in(&arena, directory);

	EACH(path, paths)
		trees_remove(*path);
}

void trees_remove(const char *path)
{
	if (trees_is_mount(path))
		return;
	trees_empty(path);
	if (remove(path) < 0 && errno != ENOENT && errno != ENOTDIR && errno != ENOTEMPTY)
		cannot("remove", path);
}

/* A directory is made anew, since an overlay cannot rename its image's, and a mount would go along.
 */
void trees_move(const char *from, const char *to)
{
	OWNED_ARENA struct arena arena = { 0 };
	const strings paths = paths_in(&arena, from);
	struct stat top, st;

	if (lstat(from, &top) < 0 || (mkdir(to, 0700) < 0 && errno != EEXIST))
		cannot("move", from);
	EACH(path, paths) {
		const char *target = arena_format(&arena, "%s%s", to, strrchr(*path, '/'));

		if (trees_is_mount(*path))
			continue;
		if (lstat(*path, &st) == 0 && S_ISDIR(st.st_mode)) {
			trees_move(*path, target);
			rmdir(*path); /* unless it holds a mount */
		} else if (rename(*path, target) < 0) {
			cannot("move", *path);
		}
	}
	if (chown(to, top.st_uid, top.st_gid) < 0 || chmod(to, top.st_mode & 07777) < 0)
		cannot("move", from);
	utimensat(AT_FDCWD, to, (struct timespec[]){ top.st_atim, top.st_mtim }, 0);
}
