/* Root chose the path, but a user may have got there first: a symlink is never followed. */
#include "helpers/own_directory.h"

#include "common/util.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#define RETRY_PAUSE 5

int own_directory(int parent, const char *path, uid_t broker, uid_t uid, gid_t gid, mode_t mode)
{
	struct stat st;

	mkdirat(parent, path, 0700);

	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &st) < 0)
		err(1, "cannot make the directory %s", path);
	if ((st.st_uid != 0 && st.st_uid != broker) || (st.st_mode & S_ISVTX))
		errx(1, "others use %s; give gangwayd a directory of its own", path);
	if (fchown(fd, uid, gid) < 0 || fchmod(fd, mode) < 0)
		err(1, "cannot take over %s", path);
	return fd;
}

void own_directory_lock(int directory, const char *path, int timeout)
{
	for (int64_t deadline = clock_after(timeout); flock(directory, LOCK_EX | LOCK_NB) < 0;
	     poll(NULL, 0, RETRY_PAUSE))
		if (clock_now() >= deadline)
			errx(1,
			     "another gangwayd uses %s, or it is given twice; stop that one or "
			     "choose another directory",
			     path);
}
