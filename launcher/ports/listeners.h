/* What listens on the host. Every account can reach it, and only its owner gets through. */
#pragma once

#include "launcher/base/routes.h"

struct host_listener {
	int fd;
	uint32_t target; /* its route's place in the list */
};
typedef LIST(struct host_listener) listeners;

/* Fills in each `local` that was 0. Ends the process if one is taken. */
listeners listeners_open(routes all);
/* Removes the sockets' files too, if they are still those that were made. */
void listeners_close(listeners all);
/* In a process that was given them. */
void listeners_adopt(listeners all);
/* In the one that gave them: it leaves their files alone from now on. */
void listeners_hand_over(listeners all);

enum { LISTENER_NOBODY = -1, LISTENER_STRANGER = -2 };

/* The next connection, or one of those. */
int listener_accept(const struct host_listener *listener);
