/* Joins listeners on the host, and a sandbox's links, to the tunnels that lead to their ports. */
#pragma once

#include "launcher/ports/listeners.h"
#include "launcher/ports/losses.h"
#include "launcher/ports/tunnel_client.h"

struct exchange {
	/* Set these first. */
	listeners listeners;
	int losses_file;  /* a forwarder's, or -1 */
	int interruption; /* readable when exchange_serve is to return; or -1 */

	struct losses losses;
	uint64_t sum_written;
	struct tunnel_client inward, outward;
	LIST(struct tunnel_client) links;
	int64_t pause;
};

MUST_USE bool exchange_open(struct exchange *exchange, const struct sandbox_info *sandbox,
			    routes ports, link_list links, struct problem *problem);
/* True at an interruption, after which it can go on. False with `problem` set, at its end. */
bool exchange_serve(struct exchange *exchange, struct problem *problem);
/* Once the sandbox has ended: passes on what had left it. An interruption cuts that short. */
void exchange_drain(struct exchange *exchange);
