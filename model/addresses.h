/* The addresses that exist only inside sandboxes. None is ever routed to or from the host. */
#pragma once

#include "common/arena.h"

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

/*
 * The proxy listens in this /16. It is public, since agents' fetch tools refuse every private or
 * reserved address. No server is announced there, and a sandbox on `proxy` has no other route.
 */
#define PROXY_ADDRESS IPV4(11, 77, 0, 1)
#define PROXY_ADDRESS_TEXT "11.77.0.1"
/* The two ends of the cable to those listeners. */
#define PROXY_GATEWAY IPV4(11, 76, 0, 1)
#define PROXY_CLIENT IPV4(11, 76, 0, 2)
/* Where a guest of version 3 has the listeners, on its own loopback. */
#define LOOPBACK_PROXY_ADDRESS IPV4(127, 77, 0, 1)

/* Each of a user's networks is one /24 from here on. */
#define FIRST_SUBNET IPV4(10, 213, 0, 0)
#define SUBNET_COUNT 255
#define SUBNET_BITS 24
#define HOST_PART UINT32_C(0xff)
/* Of a network's addresses, these are for sandboxes. */
#define FIRST_HOST 2
#define HOST_COUNT 253

/* A link's connections arrive from here, since servers trust whatever comes from the loopback. */
#define LINK_SOURCE IPV4(10, 213, 255, 1)
#define LINK_SOURCE_6 "fd77:6777::1"

static inline const char *address_text(struct arena *arena, uint32_t address)
{
	return arena_format(arena, "%u.%u.%u.%u", address >> 24, address >> 16 & 0xff,
			    address >> 8 & 0xff, address & 0xff);
}
