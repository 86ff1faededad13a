/* The roots that hosts are checked against, and each sandbox's own authority. */
#pragma once

#include "ipc/proxy.h"

#include <openssl/ssl.h>

/* In the first process, once, while it can open files. Exits on failure. `extra` may be NULL. */
void tls_load(const char *extra_roots);

/* In a worker's main thread. With no seed, the key is random. */
MUST_USE bool tls_make_authority(const char *sandbox, const struct authority_seed *seed);
/* As PEM: that authority and the site's extra roots; and those with the system's. */
const char *tls_own_roots(struct arena *arena);
const char *tls_all_roots(struct arena *arena);

/*
 * Each is ready for its handshake, or NULL. `hello` has been read from `fd` already. A client's
 * needs its connection as its app data, which a handshake takes away once it has refused that.
 */
SSL *tls_towards_client(int fd, const char *host, const void *hello, size_t size);
SSL *tls_towards_host(int fd, const char *host);
MUST_USE bool tls_shake_hands(SSL *tls, int fd, int64_t deadline);
