/*
 * The conversation with gangway-minter. The broker connects, sends the order, and hands the socket
 * to the sandbox's proxy link, which reads the answer. So the broker never has the value.
 */
#pragma once

#include "common/frame.h"
#include "model/held.h"
#include "model/spec.h"

#define MINTER_VERSION 1
#define MAX_MINTER_FRAME (32 * KIB)
/* No command gets longer. A worker waits for 35 seconds. */
#define LONGEST_MINTING (25 * SECOND)

enum minter_frame {
	MINTER_ORDER = 1,
	MINTER_VALUE, /* after a failure, the socket is just closed */
};

struct mint_order {
	const char *command, *credential;
	const char *user;
	uint32_t uid;
	const char *profile, *sandbox, *sandbox_id;
	strings repos;
};

struct minted {
	const char *value;
	int64_t lifetime; /* 0 if it does not lapse */
};

static inline void mint_order_wire(struct wire *wire, struct mint_order *order)
{
	wire_string(wire, &order->command);
	wire_string(wire, &order->credential);
	wire_string(wire, &order->user);
	wire_u32(wire, &order->uid);
	wire_string(wire, &order->profile);
	wire_string(wire, &order->sandbox);
	wire_string(wire, &order->sandbox_id);
	WIRE_LIST(wire, order->repos, MAX_LIST_ITEMS, wire_string);
}

static inline void minted_wire(struct wire *wire, struct minted *minted)
{
	wire_string(wire, &minted->value);
	wire_i64(wire, &minted->lifetime);
}
