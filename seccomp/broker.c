/*
 * The broker runs no program, starts no process, and opens no network socket. Landlock bounds its
 * files.
 */
#include "seccomp/filter.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static const struct call_rule rules[] = {
	/* A thread for each caller and each sandbox. */
	ALLOW_IF(clone, ARG_MASKED(0, CLONE_THREAD, CLONE_THREAD)),
	ALLOW(eventfd2),

	/* The timer that keeps a close prompt. */
	ALLOW(gettid),
	ALLOW(timer_create),
	ALLOW(timer_settime),
	ALLOW(timer_delete),

	/* Callers, guests, helpers and the engine. */
	ALLOW_IF(socket, ARG_IS(0, AF_UNIX)),
	ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX)),
	ALLOW(pipe2),
	ALLOW(accept4),
	ALLOW(connect),
	ALLOW(shutdown),
	ALLOW_IF(getsockopt, ARG_IS(1, SOL_SOCKET)),
	ALLOW_IF(setsockopt, ARG_IS(2, SO_SNDTIMEO)),
	ALLOW_IF(ioctl, ARG_IS(1, TIOCOUTQ)),

	/* Checks of the descriptors that a guest sends. */
	ALLOW_IF(fcntl, ARG_IS(1, F_GETPIPE_SZ)),
	ALLOW_IF(ioctl, ARG_IS(1, TIOCGPTN)),
	ALLOW(fstatfs),

	ALLOW(pidfd_open), /* to see a guest end; no call that uses one is allowed */

	/* The state files and the run directory, with the sockets that guests dial. */
	ALLOW(openat),
	ALLOW(faccessat),
	ALLOW(faccessat2),
	ALLOW(getdents64),
	ALLOW(mkdirat),
	ALLOW(unlink),
	ALLOW(unlinkat),
	ALLOW(renameat),
	ALLOW(fsync),
	ALLOW(ftruncate),
	ALLOW(bind),
	ALLOW(listen),
	ALLOW(chmod),
	ALLOW(fchmodat),
};

int filter_broker(int destination)
{
	return filter_allow_only(rules, ARRAY_LEN(rules), destination);
}
