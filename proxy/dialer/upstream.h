/* The site's own proxy, for a server that may not connect by itself. */
#pragma once

#include "model/refusal.h"

/*
 * Once, from http://[USER:PASSWORD@]HOST[:PORT]. With `by_name`, it is given names, not addresses.
 */
MUST_USE bool upstream_set(const char *url, bool by_name);
/* For a worker, which inherits it. */
void upstream_forget(void);
/* Patterns with commas between, for hosts that are reached without it. */
void upstream_exempt(const char *patterns);
bool upstream_serves(const char *name);
bool upstream_resolves(const char *name);

/* Leaves a tunnel in `fd`. */
enum refusal upstream_connect(const char *target, uint32_t port, int *fd);
