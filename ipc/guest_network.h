/*
 * The network `proxy`, as a sandbox sees it. Clients find their settings in the files named here.
 */
#pragma once

#include "ipc/guest.h"
#include "model/addresses.h"

/* In GUEST_RUN_DIR. */
#define GUEST_CA_FILE "ca.pem"	       /* the sandbox's own authority, and the site's */
#define GUEST_BUNDLE_FILE "bundle.pem" /* those, and the public roots */
#define GUEST_JAVA_FILE "bundle.jks"   /* the same, as Java reads them */
#define GUEST_HELD_FILE "held"	       /* lines of "HOST NAME" */
#define GUEST_WGET_FILE "wgetrc"
#define GUEST_APT_FILE "apt-proxy.conf"
#define GUEST_BUNDLE GUEST_RUN_DIR "/" GUEST_BUNDLE_FILE

/*
 * A guest of version 3 gets this as GUEST_LISTEN, and answers with the socket if it could bind it.
 */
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
