/*
 * Many connections over one pair of pipes, between a launcher and a sandbox. Only pipes come out of
 * a sandbox, and a command for each connection would cost a record and one of the user's requests.
 * One end opens connections and the other is asked for them. Each takes the other for hostile.
 */
#pragma once

#include "common/arena.h"

#include <poll.h>

/* Words for the guest's program, whose stdin and stdout are the tunnel. They name its version. */
#define TUNNEL_TO_V1 "tunnel-to"     /* PORT...: a target is one of these */
#define TUNNEL_FROM_V1 "tunnel-from" /* COUNT: of listeners, from descriptor 3 on */

#define TUNNEL_MOST_CONNECTIONS 2048

typedef LIST(struct pollfd) poll_list;

/* A socket, and for one end of a joint, which end of which. */
struct tunnel_end {
	int socket;
	struct joint *joint;
	int side;
};

/* Returns a socket for that target, which need not be connected yet, or -1. */
typedef struct tunnel_end tunnel_dialer(void *context, uint32_t target);

/* Connections that did not end as their two sides meant. */
struct tunnel_losses {
	uint64_t refused; /* nothing listened at the other end */
	uint64_t cut;	  /* the other end went away */
};

struct tunnel;

/* Takes over the pipes. With no `dial`, this is the end that opens connections. Ignore SIGPIPE. */
struct tunnel *tunnel_new(int in, int out, tunnel_dialer *dial, void *context);
/* Resets every connection that has not ended. */
void tunnel_free(struct tunnel *tunnel);

bool tunnel_has_room(const struct tunnel *tunnel);
/* Takes over the socket, and has the other end connect it to that target. */
void tunnel_open(struct tunnel *tunnel, struct tunnel_end end, uint32_t target);
/*
 * The same for a connection that a dialer of another tunnel is asked for. Returns that one's end.
 */
struct tunnel_end tunnel_join(struct tunnel *tunnel, uint32_t target);
size_t tunnel_connections(const struct tunnel *tunnel);
/* Whether it has bytes or an end to pass on, or may still get some from a socket. */
bool tunnel_owes(const struct tunnel *tunnel);
/* Since the last call. */
struct tunnel_losses tunnel_take_losses(struct tunnel *tunnel);

void tunnel_watch(struct tunnel *tunnel, struct arena *arena, poll_list *watched);
/*
 * After a poll of that list. False once the other end has gone, or has broken the rules. It then
 * still delivers each stream that had come whole, for as long as it has connections.
 */
bool tunnel_advance(struct tunnel *tunnel, const struct pollfd *watched);
