/* The two processes that each sandbox has, as the first process keeps them. */
#pragma once

#include "ipc/proxy.h"

/* Passes the broker's two sockets on to the sandbox's worker and dialer, or to new ones. */
void worker_pair_attach(const struct proxy_attach *attach, const struct fds *links);
/* Reaps those that have ended, and ends their partners. Returns when to look again. */
int64_t worker_pairs_reap(void);
/* Has all of them report and end. */
void worker_pairs_stop(void);
bool worker_pairs_exist(void);
