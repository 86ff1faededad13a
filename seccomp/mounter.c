/* The mounter runs no program, and opens no socket, so it cannot reach the engine. */
#include "seccomp/filter.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

static const struct call_rule rules[] = {
	/* A child for each channel, under a deadline. */
	ALLOW_IF(clone, ARG_IS_FORK),
	ALLOW(wait4),
	ALLOW(alarm),
	ALLOW(setitimer),

	/* Looking at a path with the caller's eyes. */
	ALLOW(setgroups),
	ALLOW(setfsuid),
	ALLOW(setfsgid),
	ALLOW(openat),
	ALLOW(openat2),
	ALLOW(fstatfs),
	ALLOW(statx),
	ALLOW(faccessat2),
	ALLOW(readlink),
	ALLOW(readlinkat),

	/* A user namespace to hold an ID map. */
	ALLOW_IF(unshare, ARG_IS(0, CLONE_NEWUSER)),
	ALLOW_IF(prctl, ARG_IS(0, PR_SET_DUMPABLE)),
	ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX)),

	/* Staging. */
	ALLOW(open_tree),
	ALLOW(mount_setattr),
	ALLOW(move_mount),
	ALLOW(mount),
	ALLOW(umount2),
	ALLOW(mkdirat),
	ALLOW(unlinkat),
	ALLOW(chdir),
	ALLOW_IF(mknodat, ARG_MASKED(2, S_IFMT, S_IFREG)),

	/* Observing a sandbox's writes, at its owner's cost. */
	ALLOW(fanotify_init),
	ALLOW(fanotify_mark),
	ALLOW(setresuid),
	ALLOW(capget),
	ALLOW(capset),

	/* Inspecting a sandbox that is saved, and holding it read-only. */
	ALLOW(setns),
	ALLOW(getdents64),

	/* Opening a log directory that was made again to the broker. */
	ALLOW(fchown),
	ALLOW(fchmod),
	ALLOW(fsetxattr),
};

int filter_mounter(void)
{
	return filter_allow_only(rules, ARRAY_LEN(rules), FILTER_LOAD);
}
