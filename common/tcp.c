/* For the proxy's worker and both ends of a tunnel. */
#include "common/tcp.h"

#include <sys/socket.h>

static void reset_on_close(int fd, bool on)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ on, 0 }, sizeof(struct linger));
}

void tcp_take_up(int fd)
{
	reset_on_close(fd, true);
}

void tcp_finish(int fd)
{
	reset_on_close(fd, false);
	shutdown(fd, SHUT_WR);
}

/* An address of no family dissolves the connection. It is too short to name any other. */
void tcp_reset(int fd)
{
	if (connect(fd, &(struct sockaddr){ AF_UNSPEC }, sizeof(sa_family_t)) < 0)
		shutdown(fd, SHUT_RD); /* which sends nothing; the close then resets it */
}

void tcp_keep_urgent_bytes(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &(int){ 1 }, sizeof(int));
}

bool tcp_is_at_urgent_byte(int fd)
{
	return sockatmark(fd) == 1;
}
