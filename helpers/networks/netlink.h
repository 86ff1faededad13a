/* The few requests that we make of the kernel's routing netlink. Each returns 0 or -errno. */
#pragma once

#include "common/util.h"

#include <libmnl/libmnl.h>

#define LOOPBACK_INDEX 1

/* It acts for good on the network namespace that we are in now. NULL on failure. */
struct mnl_socket *netlink_open(void);

/* A veth pair. Its near end is in the socket's namespace. */
struct cable {
	const char *near_name, *far_name;
	int near_index, far_index;
	int far_namespace;
	uint32_t far_address; /* from which its hardware address is made */
	int bridge;	      /* the index of one that the near end is plugged into, or 0 */
};

/* EEXIST or EBUSY if a name or an index is taken. */
MUST_USE int netlink_add_cable(struct mnl_socket *netlink, const struct cable *cable);
MUST_USE int netlink_add_bridge(struct mnl_socket *netlink, int index);
int netlink_delete(struct mnl_socket *netlink, const char *name);

/* Also keeps it from forwarding, whatever the namespace has inherited from the host. */
MUST_USE int netlink_set_up(struct mnl_socket *netlink, int index);
/* The kernel takes a moment to notice a carrier, and drops packets until it has. */
MUST_USE int netlink_await_carrier(struct mnl_socket *netlink, const char *name);

/* An address or a route that is there already is no failure. */
MUST_USE int netlink_add_address(struct mnl_socket *netlink, int index, uint32_t address,
				 uint8_t bits);
int netlink_add_address_6(struct mnl_socket *netlink, int index, const char *address);
MUST_USE int netlink_add_route(struct mnl_socket *netlink, uint32_t subnet, uint8_t bits,
			       uint32_t gateway);
