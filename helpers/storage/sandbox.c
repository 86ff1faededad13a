/* While we are in a sandbox's mount namespace, every path is its image's, and no program is run. */
#include "helpers/storage/storage.h"
#include "model/command.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

static int own_process, own_mounts, own_directory;

/*
 * A guest can die and its PID go to another process before the broker has pinned it. So the
 * namespace must have this sandbox's run directory, and be one that root made.
 */
mount_table sandbox_enter(int process, const char *short_id)
{
	mount_table table;
	bool is_that_one = false;
	uid_t maker = NO_UID;

	own_process = open("/proc/self", O_PATH | O_CLOEXEC);
	own_mounts = openat(own_process, "ns/mnt", O_RDONLY | O_CLOEXEC);
	own_directory = open(".", O_PATH | O_CLOEXEC);
	need(setns(process, CLONE_NEWNS) == 0 && mountinfo_read_at(memory, own_process, &table),
	     "enter the sandbox");
	EACH(entry, table)
		is_that_one |= streq(entry->point, GUEST_RUN_DIR) &&
			       text_ends_with(entry->root, format("/%s", short_id));

	OWNED_FD int users = sandbox_users();

	ioctl(users, NS_GET_OWNER_UID, &maker);
	errno = ESRCH;
	need(is_that_one && maker == 0, "enter the sandbox");
	return table;
}

int sandbox_users(void)
{
	OWNED_FD int mounts = openat(own_process, "ns/mnt", O_RDONLY | O_CLOEXEC);
	int users = ioctl(mounts, NS_GET_USERNS);

	need(users > 0, "find the sandbox's ids");
	return users;
}

void sandbox_leave(void)
{
	need(setns(own_mounts, CLONE_NEWNS) == 0 && fchdir(own_directory) == 0,
	     "leave the sandbox");
}

/*
 * The engine may see its data by paths that the host lacks. The guest's parent, the runtime's shim,
 * sees what the engine does. Both numbers are theirs if the guest is still alive afterwards.
 */
void sandbox_visit_engine(int process, uint32_t pid)
{
	OWNED_FD int file = openat(own_process, format("../%u/status", pid), O_RDONLY | O_CLOEXEC);
	const char *status = arena_read(memory, file, MIB, &(size_t){ 0 });
	const char *line = strstr(text_or_empty(status), "\nPPid:");
	const unsigned long parent = line ? strtoul(strchr(line, ':') + 1, NULL, 10) : 0;
	OWNED_FD int mounts =
		openat(own_process, format("../%lu/ns/mnt", parent), O_RDONLY | O_CLOEXEC);

	errno = ESRCH;
	need(fd_wait(process, POLLIN, 0) < 0 && setns(mounts, CLONE_NEWNS) == 0 &&
		     unshare(CLONE_NEWNS) == 0 &&
		     mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
	     "look at the engine's files");
}
