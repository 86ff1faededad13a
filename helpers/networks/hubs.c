/*
 * HUBS_DIR is our working directory. Each question has a process of its own, so nothing here is
 * closed, and we never go back to the host's namespace.
 */
#include "helpers/networks/hubs.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define OWN_NAMESPACE "/proc/self/ns/net"

static int open_own(struct visited *visited)
{
	*visited = (struct visited){ open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC), netlink_open() };
	return visited->fd < 0 || !visited->netlink ? -errno : 0;
}

int hubs_enter_sandbox(int process, struct visited *sandbox)
{
	struct stat before, after;

	if (stat(OWN_NAMESPACE, &before) < 0 || setns(process, CLONE_NEWNET) < 0 ||
	    stat(OWN_NAMESPACE, &after) < 0)
		return -errno;
	return before.st_ino == after.st_ino ? -EPERM : open_own(sandbox);
}

int hubs_enter(const char *name, struct visited *hub)
{
	OWNED_FD int fd = open(name, O_RDONLY | O_CLOEXEC);

	/* A file with nothing on it is left over from before a reboot, or from a kill. */
	if (fd < 0 || setns(fd, CLONE_NEWNET) < 0)
		return errno == EINVAL ? -ENOENT : -errno;
	return open_own(hub);
}

int hubs_enter_new(struct visited *hub)
{
	return unshare(CLONE_NEWNET) < 0 ? -errno : open_own(hub);
}

int hubs_keep(const char *name)
{
	OWNED_FD int point = open(name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	return point < 0 || mount(OWN_NAMESPACE, name, NULL, MS_BIND, NULL) < 0 ? -errno : 0;
}

/* Removing the file also detaches the copies in other mount namespaces. */
int hubs_remove(const char *name)
{
	umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW);
	return unlinkat(AT_FDCWD, name, 0) < 0 && errno != ENOENT ? -errno : 0;
}
