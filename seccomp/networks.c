/* gangway-networks runs no program and connects to nothing, so it cannot reach the engine. */
#include "seccomp/filter.h"

#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

static const struct call_rule rules[] = {
	/* A child for each question, under a deadline. */
	ALLOW_IF(clone, ARG_IS_FORK),
	ALLOW(alarm),
	ALLOW(setitimer),

	/* Hubs. */
	ALLOW_IF(unshare, ARG_IS(0, CLONE_NEWNET)),
	ALLOW_IF(setns, ARG_IS(1, CLONE_NEWNET)),
	ALLOW_IF(mount, ARG_IS(3, MS_BIND)),
	ALLOW(umount2),
	ALLOW(openat),
	ALLOW(unlinkat),
	ALLOW(flock),

	/* Cables and addresses. */
	ALLOW_IF(socket, ARG_IS(0, AF_NETLINK)),
	ALLOW(getsockname),
	ALLOW_IF(sendto, ARG_MASKED(3, MSG_FASTOPEN, 0)),
	ALLOW_IF(ioctl, ARG_IS(1, SIOCGIFFLAGS)),
	ALLOW(clock_nanosleep),

	/* The proxy's listeners. */
	ALLOW_IF(socket, ARG_IS(0, AF_INET)),
	ALLOW(setsockopt),
	ALLOW(bind),
	ALLOW(listen),
};

int filter_networks(void)
{
	return filter_allow_only(rules, ARRAY_LEN(rules), FILTER_LOAD);
}
