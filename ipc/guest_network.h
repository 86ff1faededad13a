/*
 * What a guest does for the network `proxy`. The proxy link has a channel to the guest, on which it
 * asks for listeners. Clients find their settings in the files named here.
 */
#pragma once

#include "ipc/guest.h"

/*
 * It asks with GUEST_LISTEN. The guest answers with the same, and the socket if it could make one.
 */

/* A listener is always in its /16. */
#define PROXY_ADDRESS_TEXT "127.77.0.1"
#define PROXY_ADDRESS UINT32_C(0x7f4d0001)

/* In GUEST_RUN_DIR. */
#define GUEST_CA_FILE "ca.pem"	       /* the sandbox's own authority, and the site's */
#define GUEST_BUNDLE_FILE "bundle.pem" /* those, and the public roots */
#define GUEST_JAVA_FILE "bundle.jks"   /* the same, as Java reads them */
#define GUEST_HELD_FILE "held"	       /* lines of "HOST NAME" */
#define GUEST_WGET_FILE "wgetrc"
#define GUEST_APT_FILE "apt-proxy.conf"
#define GUEST_BUNDLE GUEST_RUN_DIR "/" GUEST_BUNDLE_FILE

struct listener {
	uint32_t address, port;
	bool datagrams;
};

static inline void guest_wire_listener(struct wire *wire, struct listener *listener)
{
	wire_u32(wire, &listener->address);
	wire_below(wire, &listener->port, UINT16_MAX + 1);
	wire_bool(wire, &listener->datagrams);
}
