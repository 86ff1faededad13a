/*
 * Lets a sandbox's guard tell the sandbox's writes from its owner's, who has the same uid. Only a
 * mark on the sandbox's own mount does that, and only root can place one.
 *
 * The group goes to the owner. It reports file handles and no descriptors, and cannot hold up an
 * open. Its holder can add marks only on files that they can read, as with inotify. Unlike inotify,
 * it tells them the PID of whoever touches such a file.
 */
#include "helpers/mounter/mounter.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/fanotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The kernel counts a group and its marks against the effective uid that made it. */
static int make_group_for(uid_t owner)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
	int group = -1;

	if (syscall(SYS_capget, &header, capabilities) < 0 ||
	    setresuid((uid_t)-1, owner, (uid_t)-1) < 0)
		return -1;
	/* The change of uid has cleared the effective capabilities. */
	if (syscall(SYS_capset, &header, capabilities) == 0)
		group = fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_FID | FAN_CLOEXEC | FAN_NONBLOCK,
				      O_RDONLY);
	if (setresuid((uid_t)-1, 0, (uid_t)-1) < 0)
		_exit(1);
	return group;
}

static bool mark(int group, const struct mounter_request *request, int mount)
{
	struct stat st;
	bool ok = fstat(mount, &st) == 0 && st.st_dev == request->device &&
		  st.st_ino == request->inode && ids_assume_inside(request) &&
		  fanotify_mark(group, FAN_MARK_ADD | FAN_MARK_MOUNT, FAN_MODIFY | FAN_CLOSE_WRITE,
				mount, NULL) == 0;

	ids_resume_root();
	return ok;
}

int observing_add(const struct mounter_request *request, int mount)
{
	static int group = -1;
	static bool has_begun;

	if (!has_begun)
		group = make_group_for(request->uid);
	has_begun = true;
	/* A group that missed one mount would pass that mount's writes off as the owner's. */
	if (!mark(group, request, mount))
		fd_drop(&group);
	return group;
}
