/* While we are in a sandbox's mount namespace, every path is its image's, and no program is run. */
#include "helpers/storage/storage.h"
#include "model/command.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

static int own_process, own_mounts, own_directory;

mount_table sandbox_enter(int process)
{
	mount_table table;
	bool is_a_sandbox = false;

	own_process = open("/proc/self", O_PATH | O_CLOEXEC);
	own_mounts = openat(own_process, "ns/mnt", O_RDONLY | O_CLOEXEC);
	own_directory = open(".", O_PATH | O_CLOEXEC);
	need(setns(process, CLONE_NEWNS) == 0 && mountinfo_read_at(memory, own_process, &table),
	     "enter the sandbox");
	EACH(entry, table)
		is_a_sandbox |= streq(entry->point, GUEST_RUN_DIR);
	errno = EINVAL;
	need(is_a_sandbox, "enter the sandbox");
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
