/*
 * Makes the user namespace whose map lets `root` in a sandbox act as the caller on a mount, for
 * source.c. It maps one uid and one gid, so every other owner's files stay out of reach.
 */
#include "helpers/mounter/mounter.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static int open_in_proc(pid_t pid, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

static bool write_map(pid_t pid, const char *name, uint32_t on_disk, uint32_t seen_as)
{
	OWNED_FD int fd = open_in_proc(pid, name, O_WRONLY);
	char line[32];
	int size = snprintf(line, sizeof line, "%u %u 1\n", on_disk, seen_as);

	return fd >= 0 && fd_write_all(fd, line, (size_t)size) == 0;
}

static int make_namespace(const struct mounter_request *request)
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
	    write_map(holder, "uid_map", request->uid, request->mapped_uid) &&
	    write_map(holder, "gid_map", request->gid, request->mapped_gid))
		userns = open_in_proc(holder, "ns/user", O_RDONLY);
	close(pair[0]);
	if (holder > 0)
		waitpid(holder, NULL, 0);
	return userns;
}

int id_map_for(const struct mounter_request *request)
{
	const uint32_t ids[] = { request->uid, request->gid, request->mapped_uid,
				 request->mapped_gid };
	static uint32_t mapped[ARRAY_LEN(ids)];
	static int userns = -1;

	if (userns < 0) {
		userns = make_namespace(request);
		memcpy(mapped, ids, sizeof ids);
	}
	return memcmp(mapped, ids, sizeof ids) == 0 ? userns : -1;
}
