/* On a mount with such a map, the files of every owner that it leaves out are out of reach. */
#include "helpers/id_map.h"

#include "common/util.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static int open_in_proc(pid_t pid, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

static bool write_map(pid_t pid, const char *name, uint32_t on_disk, uint32_t seen_as,
		      uint32_t count)
{
	OWNED_FD int fd = open_in_proc(pid, name, O_WRONLY);
	char line[48];
	int size = snprintf(line, sizeof line, "%u %u %u\n", on_disk, seen_as, count);

	return fd >= 0 && fd_write_all(fd, line, (size_t)size) == 0;
}

static int make_namespace(struct id_map map)
{
	int pair[2], userns = -1;
	char byte = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;

	pid_t holder = fork();

	/*
	 * Only a process can make a namespace. It lives until we close our end. A look at a path
	 * under other ids has left us not dumpable, and /proc would hide such a child's namespace.
	 */
	if (holder == 0) {
		close(pair[0]);
		_exit(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0 || unshare(CLONE_NEWUSER) < 0 ||
		      write(pair[1], &byte, 1) < 0 || read(pair[1], &byte, 1) < 0);
	}
	close(pair[1]);
	if (holder > 0 && read(pair[0], &byte, 1) == 1 &&
	    write_map(holder, "uid_map", map.uid, map.mapped_uid, map.count) &&
	    write_map(holder, "gid_map", map.gid, map.mapped_gid, map.count))
		userns = open_in_proc(holder, "ns/user", O_RDONLY);
	close(pair[0]);
	if (holder > 0)
		waitpid(holder, NULL, 0);
	return userns;
}

int id_map_for(struct id_map map)
{
	static struct id_map last;
	static int userns = -1;

	if (userns < 0 || memcmp(&last, &map, sizeof map) != 0) {
		fd_drop(&userns);
		userns = make_namespace(last = map);
	}
	return userns;
}
