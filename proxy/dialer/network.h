/* The host's resolver, interfaces and sockets. Nothing here judges. */
#pragma once

#include "policy/egress/address.h"

#include <poll.h>

#define CONNECT_TIMEOUT (10 * SECOND)

/* The host's first choice, and then each family in turn. None if it cannot be found. */
addresses network_look_up(struct arena *arena, const char *host);
/* Asked each time, since they change. */
MUST_USE bool network_own_addresses(struct arena *arena, addresses *own);

/*
 * Connections to one host's addresses, of which the first to be made is kept. RFC 8305 has the
 * idea.
 */
#define MOST_ADDRESSES_TRIED 4
#define HEAD_START 250

struct race {
	struct pollfd sockets[MOST_ADDRESSES_TRIED]; /* -1 once one has failed */
	size_t count, winner;
};

void network_race_add(struct race *race, const struct address *address, uint32_t port);
/* The winner's socket, which does not block. -1 after that time, or once all have failed. */
int network_race_wait(struct race *race, int64_t timeout);
/* Closes the others. */
void network_race_end(struct race *race);
void network_spell(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
