/*
 * The proxy's three kinds of process. Filters add up: the first process has that of the account
 * look-up, since its dialers call NSS modules too, and each child puts its own on top.
 */
#include "seccomp/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

/* Every sandbox's processes have one uid, so a dialer could otherwise end another's. */
static const struct call_rule dialer[] = {
	REFUSE(kill, EPERM),
	REFUSE(tkill, EPERM),
	REFUSE(tgkill, EPERM),
	REFUSE(rt_sigqueueinfo, EPERM),
	REFUSE(rt_tgsigqueueinfo, EPERM),
	REFUSE(pidfd_open, EPERM),
	REFUSE(pidfd_send_signal, EPERM),

	/* The owner of a descriptor gets its signals, and a limit can be lowered until it kills. */
	REFUSE_IF(fcntl, EPERM, ARG_IS(1, F_SETOWN)),
	REFUSE_IF(fcntl, EPERM, ARG_IS(1, F_SETOWN_EX)),
	REFUSE_IF(ioctl, EPERM, ARG_IS(1, FIOSETOWN)),
	REFUSE_IF(ioctl, EPERM, ARG_IS(1, SIOCSPGRP)),
	REFUSE_IF(prlimit64, EPERM, ARG_IS_SET(0)),
};

/* A worker opens no file, makes or connects no socket, and signals nobody. */
static const struct call_rule worker[] = {
	/* A thread for each connection. */
	ALLOW_IF(clone, ARG_MASKED(0, CLONE_THREAD, CLONE_THREAD)),
	ALLOW(accept4),
	ALLOW(shutdown),

	/* Resetting a connection, and passing an urgent byte on. No address fits in two bytes. */
	ALLOW_IF(connect, ARG_IS(2, sizeof(sa_family_t))),
	{ "setsockopt", 0, 2, { ARG_IS(1, SOL_SOCKET), ARG_IS(2, SO_LINGER) } },
	{ "setsockopt", 0, 2, { ARG_IS(1, SOL_SOCKET), ARG_IS(2, SO_OOBINLINE) } },
	ALLOW_IF(ioctl, ARG_IS(1, SIOCATMARK)),

	/* With MSG_FASTOPEN, a dialed socket could be connected again, to anywhere. */
	ALLOW(recvfrom),
	ALLOW_IF(sendto, ARG_MASKED(3, MSG_FASTOPEN, 0)),

	/* Bulk goes from socket to socket through a pipe. */
	ALLOW(pipe2),
	ALLOW(splice),
	ALLOW_IF(fcntl, ARG_IS(1, F_SETPIPE_SZ)),

	/* The C library and OpenSSL ask, and do without. */
	ALLOW(gettimeofday),
	REFUSE(getsockname, EPERM),
	REFUSE(getsockopt, EPERM),
	REFUSE_IF(setsockopt, EPERM, ARG_IS(1, IPPROTO_TCP)),
#ifndef GANGWAY_INSTRUMENTED
	REFUSE(openat, EACCES),
#endif
};

int filter_dialer(void)
{
	return filter_refuse(dialer, ARRAY_LEN(dialer));
}

int filter_worker(void)
{
	return filter_allow_only(worker, ARRAY_LEN(worker), FILTER_LOAD);
}
