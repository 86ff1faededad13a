/* The broker runs no program, starts no process and opens no network socket. */
#include "seccomp/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static const struct call_rule rules[] = {
	ALLOW_IF(clone, ARG_MASKED(0, CLONE_THREAD, CLONE_THREAD)), /* a thread for each caller */
	ALLOW(eventfd2), ALLOW(setitimer),

	/* Callers, guests, helpers and the engine. */
	ALLOW_IF(socket, ARG_IS(0, AF_UNIX)), ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX)), ALLOW(bind),
	ALLOW(listen), ALLOW(accept4), ALLOW(connect), ALLOW(shutdown),
	ALLOW_IF(getsockopt, ARG_IS(1, SOL_SOCKET)), ALLOW_IF(setsockopt, ARG_IS(2, SO_SNDTIMEO)),
	ALLOW_IF(ioctl, ARG_IS(1, TIOCOUTQ)),

	/* Checks of the descriptors that a guest sends. */
	ALLOW_IF(fcntl, ARG_IS(1, F_GETPIPE_SZ)), ALLOW_IF(ioctl, ARG_IS(1, TIOCGPTN)),

	/* The audit log, the state and the guests' directories. */
	ALLOW(getdents64), ALLOW(pread64), ALLOW(pwrite64), ALLOW(fdatasync), ALLOW(fsync),
	ALLOW(ftruncate), ALLOW(utimensat), ALLOW(mkdirat), ALLOW(unlink), ALLOW(unlinkat),
	ALLOW(renameat), ALLOW(chmod), ALLOW(fchmodat),

	REFUSE(sysinfo, ENOSYS), /* qsort asks, and does without */
};

int filter_broker(void)
{
	return filter_allow_only(rules, ARRAY_LEN(rules));
}
