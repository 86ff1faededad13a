/* A server that is there for good: the user's systemd starts it, or else each login. */
#pragma once

/* `socket` is NULL for the usual one. These end the process on failure. */
void enabling_enable(const char *socket);
void enabling_disable(void);
/* Starts a server that outlives us, unless one answers there. */
void enabling_start(const char *socket);
