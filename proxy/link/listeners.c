/*
 * Once it has run a command, a guest is hostile input, so what it sends is checked before it goes
 * on to the proxy.
 */
#include "proxy/link/link.h"

#include <errno.h>
#include <netinet/in.h>

#define REPLY_TIMEOUT (5 * SECOND)

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

int listeners_broker, listeners_guest = -1;

static int option_of(int fd, int name)
{
	int value;

	return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof value }) == 0 ? value
											   : -1;
}

/* 0 before Linux 5.14, which cannot tell. */
static uint64_t network_of(int fd)
{
	uint64_t cookie = 0;

	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){ sizeof cookie });
	return cookie;
}

/* A socket of the host's own network would give the worker a way out that no dialer guards. */
static bool is_listener(int fd, const struct listener *wanted, int one_of_the_hosts)
{
	return option_of(fd, SO_DOMAIN) == AF_INET &&
	       option_of(fd, SO_PROTOCOL) == (wanted->datagrams ? IPPROTO_UDP : IPPROTO_TCP) &&
	       (wanted->datagrams || option_of(fd, SO_ACCEPTCONN) == 1) &&
	       (!network_of(fd) || network_of(fd) != network_of(one_of_the_hosts));
}

int listeners_ask_guest(int guest, struct listener *wanted)
{
	OWNED_ARENA struct arena arena = { 0 };
	int64_t deadline = clock_after(REPLY_TIMEOUT);
	struct frame frame;

	if (guest < 0)
		return -1;

	int r = FRAME_SEND(guest, (uint8_t)config.guest_version, GUEST_LISTEN, guest_wire_listener,
			   wanted, deadline);

	if (r == 0)
		r = frame_receive(guest, &arena, 0, true, deadline, &frame);
	/* A late answer would be taken for the next one. The next link gets a new channel. */
	if (r == -ETIMEDOUT)
		_exit(1);
	if (r != 0)
		return -1;
	if (frame.type == GUEST_LISTEN && frame.fds.n == 1 &&
	    is_listener(frame.fds.v[0], wanted, guest))
		return frame.fds.v[0];
	fds_close(&frame.fds);
	return -1;
}

static bool guest_binds_them(void)
{
	return config.guest_version <= GUEST_LAST_WITH_LISTENERS;
}

uint32_t listeners_address(void)
{
	return guest_binds_them() ? LOOPBACK_PROXY_ADDRESS : PROXY_ADDRESS;
}

bool listeners_want(struct listener *wanted)
{
	if (wanted->address >> 16 != listeners_address() >> 16)
		return false;
	if (guest_binds_them())
		pair_give_listener(wanted, listeners_ask_guest(listeners_guest, wanted));
	else if (FRAME_SEND(listeners_broker, HELPER_VERSION, LINK_LISTEN, guest_wire_listener,
			    wanted, NEVER) < 0)
		pair_leave();
	return true;
}
