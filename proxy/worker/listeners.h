/* The sockets that the sandbox connects to, and the names that lead to them. Main thread only. */
#pragma once

#include "ipc/guest_network.h"
#include "policy/egress/rule.h"

#include <poll.h>

/* The resolver, 80 and 443; and for each of a profile's 64 other ports, 80 and 443 too. */
#define MAX_LISTENERS (3 + 3 * 64)

/* Closes those that the rules no longer need, and asks for those that are missing. */
void listeners_follow(egress_rules rules, uint32_t address);
/* The answer to one such request. `fd` is -1 if it could not be bound. */
void listeners_take(const struct listener *listener, int fd);
bool listeners_have_come(void);
void listeners_forget_requests(void);

/* Whether a connection waits to be accepted. */
bool listeners_have_callers(void);
/* Fills in an entry for each, and returns how many. It may bring `deadline` forward. */
size_t listeners_watch(struct pollfd *watched, int64_t *deadline);
void listeners_serve(const struct pollfd *watched);
