/*
 * Every cable runs from a hub into a sandbox. No hub has one to the host, so there is nothing for a
 * firewall to do. A cable goes with the namespace at either end.
 */
#include "helpers/networks/wiring.h"

#include "common/tcp.h"
#include "helpers/networks/hubs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

/*
 * Indexes of devices, above those that the kernel gives out. A member's in its hub follows from its
 * address, so the kernel lets no two have the same one.
 */
enum {
	BRIDGE_INDEX = 100,
	FIRST_MEMBER_INDEX = 100,
	PROXY_GATEWAY_INDEX = 998,
	PROXY_INDEX = 999,
	FIRST_NETWORK_INDEX = 1000
};

#define PROXY_BITS 16
#define CABLE_BITS 30

/* Brings both ends up, and gives the sandbox's its address. */
static int switch_on(const struct visited *hub, const struct visited *sandbox,
		     const struct cable *cable, uint8_t bits)
{
	int r = netlink_set_up(hub->netlink, cable->near_index);

	if (r == 0)
		r = netlink_set_up(sandbox->netlink, cable->far_index);
	if (r == 0)
		r = netlink_add_address(sandbox->netlink, cable->far_index, cable->far_address,
					bits);
	return r < 0 ? r : netlink_await_carrier(hub->netlink, cable->near_name);
}

/* An address on the loopback makes its whole subnet local, so a listener can have any of those. */
static int set_up_proxy_hub(const struct visited *hub)
{
	int r = netlink_set_up(hub->netlink, LOOPBACK_INDEX);

	if (r == 0)
		r = netlink_add_address(hub->netlink, LOOPBACK_INDEX, PROXY_ADDRESS, PROXY_BITS);
	return r < 0 ? r
		     : netlink_add_address(hub->netlink, PROXY_GATEWAY_INDEX, PROXY_GATEWAY,
					   CABLE_BITS);
}

int wiring_add_proxy(const struct hub_question *question, int process)
{
	struct visited sandbox = { 0 }, hub = { 0 };
	int r;

	if ((r = hubs_enter_sandbox(process, &sandbox)) < 0 || (r = hubs_enter_new(&hub)) < 0)
		return r;

	const struct cable cable = { "sandbox",	  "proxy",    PROXY_GATEWAY_INDEX,
				     PROXY_INDEX, sandbox.fd, PROXY_CLIENT };

	/* By a gateway, so that a sandbox cannot fill the machine's one table of neighbours. */
	if ((r = netlink_add_cable(hub.netlink, &cable)) < 0 || (r = set_up_proxy_hub(&hub)) < 0 ||
	    (r = switch_on(&hub, &sandbox, &cable, CABLE_BITS)) < 0 ||
	    (r = netlink_add_route(sandbox.netlink, PROXY_ADDRESS >> PROXY_BITS << PROXY_BITS,
				   PROXY_BITS, PROXY_GATEWAY)) < 0 ||
	    (r = hubs_keep(question->hub)) < 0)
		return r;

	int table = open("/proc/self/net/tcp", O_RDONLY | O_CLOEXEC);

	return table < 0 ? -errno : table;
}

int wiring_listen(const struct listen_question *question)
{
	const struct listener *wanted = &question->listener;
	struct visited hub;
	int r = hubs_enter(question->hub, &hub);

	if (r < 0)
		return r;

	int fd = tcp_listen(wanted->address, (uint16_t)wanted->port, wanted->datagrams);

	return fd < 0 ? -errno : fd;
}

int wiring_add_link_source(int process)
{
	struct visited sandbox;
	int r = hubs_enter_sandbox(process, &sandbox);

	if (r < 0)
		return r;
	netlink_add_address_6(sandbox.netlink, LOOPBACK_INDEX, LINK_SOURCE_6); /* if it has IPv6 */
	return netlink_add_address(sandbox.netlink, LOOPBACK_INDEX, LINK_SOURCE, 32);
}

/* Under a lock, so that two first members cannot each make one. */
static int enter_or_make_bridge(const char *name, struct visited *hub)
{
	OWNED_FD int directory = open(".", O_RDONLY | O_CLOEXEC);
	int r = flock(directory, LOCK_EX) < 0 ? -errno : hubs_enter(name, hub);

	if (r != -ENOENT)
		return r;
	if ((r = hubs_enter_new(hub)) < 0 ||
	    (r = netlink_add_bridge(hub->netlink, BRIDGE_INDEX)) < 0 ||
	    (r = netlink_set_up(hub->netlink, BRIDGE_INDEX)) < 0)
		return r;
	return hubs_keep(name);
}

/* Takes the first address that is free, from the cable's own on. */
static int plug_in(const struct visited *hub, struct cable *cable)
{
	const uint32_t subnet = cable->far_address & ~HOST_PART,
		       first = (cable->far_address & HOST_PART) + HOST_COUNT - FIRST_HOST;

	for (uint32_t tried = 0; tried < HOST_COUNT; tried++) {
		const uint32_t host = FIRST_HOST + (first + tried) % HOST_COUNT;

		cable->far_address = subnet | host;
		cable->near_index = FIRST_MEMBER_INDEX + (int)host;

		int r = netlink_add_cable(hub->netlink, cable);

		if (r != -EBUSY && r != -EEXIST)
			return r;
	}
	return -EXFULL;
}

int wiring_join(const struct member_question *question, int process, uint32_t *address)
{
	const int number = (int)(question->address >> 8 & 0xff);
	struct visited sandbox = { 0 }, hub = { 0 };
	char name[16];
	int r;

	if ((r = hubs_enter_sandbox(process, &sandbox)) < 0 ||
	    (r = enter_or_make_bridge(question->hub, &hub)) < 0)
		return r;
	snprintf(name, sizeof name, "net%d", number);

	struct cable cable = {
		question->member,  name,	0, FIRST_NETWORK_INDEX + number, sandbox.fd,
		question->address, BRIDGE_INDEX
	};

	netlink_delete(hub.netlink, question->member); /* of a join that was cut short */
	if ((r = plug_in(&hub, &cable)) < 0)
		return r;
	*address = cable.far_address;
	if ((r = switch_on(&hub, &sandbox, &cable, SUBNET_BITS)) < 0)
		netlink_delete(hub.netlink, question->member);
	return r;
}

int wiring_leave(const struct member_question *question)
{
	struct visited hub;
	int r = hubs_enter(question->hub, &hub);

	if (r == 0)
		r = netlink_delete(hub.netlink, question->member);
	return r == -ENOENT || r == -ENODEV ? 0 : r;
}
