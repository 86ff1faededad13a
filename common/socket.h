/* Unix stream sockets with deadlines and descriptor passing. Failures are -errno. */
#pragma once

#include "common/util.h"

#include <sys/uio.h>
#include <sys/un.h>

#define MAX_PASSED_FDS 4
#define BYTE_QUIT "Q" /* what socket_send_quit sends in place of a channel */

struct fds {
	int v[MAX_PASSED_FDS];
	size_t n;
};

void fds_close(struct fds *fds);

/* A new socket, and the address of `path`; or -1 with errno. */
int socket_for(const char *path, int flags, struct sockaddr_un *address);
int socket_connect(const char *path, int64_t deadline);

/* Sends both parts whole, using them up. A peer that has gone is ECONNRESET. */
int socket_send(int fd, struct iovec parts[2], const struct fds *fds, int64_t deadline);
/*
 * Reads exactly `size` bytes. Descriptors are EBADMSG if `fds` is NULL or overflows, and EMFILE if
 * we are out of them.
 */
MUST_USE int socket_receive(int fd, void *data, size_t size, struct fds *fds, int64_t deadline);

/* Hands a helper or a guest one end of a new socket pair, and returns the other. */
int socket_open_channel(int fd, int64_t deadline);
/* Tells the other side that no more will come. */
void socket_send_quit(int fd);

/* Replaces whatever is at `path`. Anyone who can reach it may connect. */
int socket_listen(const char *path);
/* ECANCELED once the other side has called socket_send_quit. */
int socket_accept_channel(int fd, int64_t deadline);
