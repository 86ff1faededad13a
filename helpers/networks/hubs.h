/* Network namespaces: the hubs, and a sandbox's. Each function returns 0 or -errno. */
#pragma once

#include "helpers/networks/netlink.h"

/* A namespace that we have been in. */
struct visited {
	int fd;
	struct mnl_socket *netlink;
};

/* By a pidfd. The namespace that we began in is refused. */
MUST_USE int hubs_enter_sandbox(int process, struct visited *sandbox);
/* ENOENT if there is none of that name. */
MUST_USE int hubs_enter(const char *name, struct visited *hub);
/* It goes when we do, unless it is then kept. */
MUST_USE int hubs_enter_new(struct visited *hub);
/* Keeps the one that we are in, under this name. */
MUST_USE int hubs_keep(const char *name);
int hubs_remove(const char *name);
