/*
 * The broker's questions to gangway-networks, which wires sandboxes' network namespaces. Each has
 * a channel of its own. One that changes a sandbox comes with a pidfd of its first process.
 *
 * A *hub* is a network namespace of ours that no process lives in. It holds a network's bridge, or
 * the listeners of one sandbox's proxy, and lasts as a mount in HUBS_DIR.
 */
#pragma once

#include "ipc/guest_network.h"
#include "ipc/helpers.h"

#define NETWORKS_SECONDS 10

enum networks_frame {
	/* struct hub_question. Makes the hub; back, a descriptor of its table of connections. */
	NETWORKS_ADD_PROXY = HELPER_FIRST_QUESTION,
	NETWORKS_LISTEN,	  /* struct listen_question; back, the socket */
	NETWORKS_ADD_LINK_SOURCE, /* no body; gives the sandbox LINK_SOURCE */
	NETWORKS_JOIN,		  /* struct member_question; back, the address that it got */
	NETWORKS_LEAVE,		  /* struct member_question */
	NETWORKS_REMOVE_HUB,	  /* struct hub_question */
};

struct hub_question {
	const char *hub;
};

struct listen_question {
	const char *hub;
	struct listener listener;
};

struct member_question {
	const char *hub;    /* it is made at the first join */
	const char *member; /* a sandbox's short id */
	uint32_t address;   /* to try first, and from there on the others of its subnet */
};

static inline void hub_question_wire(struct wire *wire, struct hub_question *question)
{
	wire_string(wire, &question->hub);
}

static inline void listen_question_wire(struct wire *wire, struct listen_question *question)
{
	wire_string(wire, &question->hub);
	guest_wire_listener(wire, &question->listener);
}

static inline void member_question_wire(struct wire *wire, struct member_question *question)
{
	wire_string(wire, &question->hub);
	wire_string(wire, &question->member);
	wire_u32(wire, &question->address);
}
