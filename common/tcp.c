/* For the proxy and both ends of a tunnel. */
#include "common/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

/* A connection inherits TCP_NODELAY, without which a small request would wait 40 ms. */
int tcp_listen(uint32_t host, uint16_t port, bool datagrams)
{
	const struct sockaddr_in address = { AF_INET, htons(port), { htonl(host) } };
	OWNED_FD int fd = socket(
		AF_INET, (datagrams ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;

	if (fd < 0 ||
	    (!datagrams && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
			    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0)))
		return -1;
	if (bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
	    (!datagrams && listen(fd, SOMAXCONN) < 0))
		return -1;
	return fd_move(&fd);
}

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
