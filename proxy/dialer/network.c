/* For the dialer. Whoever owns a name chooses what its look-up gives. */
#include "proxy/dialer/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>

#define IPV4_AT 12
#define KEEP_ALIVE_SECONDS 120

static void add(struct arena *arena, addresses *list, const struct sockaddr *found)
{
	struct address address = { { [10] = 0xff, [11] = 0xff } };

	if (found && found->sa_family == AF_INET)
		memcpy(address.bytes + IPV4_AT, &((const struct sockaddr_in *)found)->sin_addr, 4);
	else if (found && found->sa_family == AF_INET6)
		memcpy(address.bytes, &((const struct sockaddr_in6 *)found)->sin6_addr,
		       sizeof address.bytes);
	else
		return;
	*PUSH(arena, *list) = address;
}

static bool is_ipv4(const struct address *address)
{
	return address_in(address, "0.0.0.0/0");
}

/* So that a family whose packets are dropped cannot use up all the tries. */
static void alternate_families(addresses list)
{
	for (size_t i = 1; i < list.n; i++) {
		size_t other = i;

		while (other < list.n && is_ipv4(&list.v[other]) == is_ipv4(&list.v[i - 1]))
			other++;
		if (other == list.n)
			return;

		const struct address moved = list.v[other];

		memmove(list.v + i + 1, list.v + i, (other - i) * sizeof moved);
		list.v[i] = moved;
	}
}

addresses network_look_up(struct arena *arena, const char *host)
{
	struct addrinfo *found;
	addresses list = { 0 };

	if (getaddrinfo(host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
		return list;
	for (const struct addrinfo *one = found; one; one = one->ai_next)
		add(arena, &list, one->ai_addr);
	freeaddrinfo(found);
	alternate_families(list);
	return list;
}

bool network_own_addresses(struct arena *arena, addresses *own)
{
	struct ifaddrs *found;

	if (getifaddrs(&found) < 0)
		return false;
	for (const struct ifaddrs *one = found; one; one = one->ifa_next)
		add(arena, own, one->ifa_addr);
	freeifaddrs(found);
	return true;
}

void network_spell(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	inet_ntop(is_ipv4(address) ? AF_INET : AF_INET6,
		  address->bytes + (is_ipv4(address) ? IPV4_AT : 0), text, ADDRESS_TEXT_SIZE);
}

static int begin_connecting(int fd, const struct address *address, uint32_t port)
{
	struct sockaddr_in four = { AF_INET, htons((uint16_t)port) };
	struct sockaddr_in6 six = { AF_INET6, htons((uint16_t)port) };

	memcpy(&four.sin_addr, address->bytes + IPV4_AT, sizeof four.sin_addr);
	memcpy(&six.sin6_addr, address->bytes, sizeof six.sin6_addr);
	return is_ipv4(address) ? connect(fd, (struct sockaddr *)&four, sizeof four)
				: connect(fd, (struct sockaddr *)&six, sizeof six);
}

/* A stream may be silent for as long as it likes, so only keep-alives show that a host has gone. */
void network_race_add(struct race *race, const struct address *address, uint32_t port)
{
	OWNED_FD int fd = socket(is_ipv4(address) ? AF_INET : AF_INET6,
				 SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1, idle = KEEP_ALIVE_SECONDS;
	bool has_begun = fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
			 setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) == 0 &&
			 setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof idle) == 0 &&
			 (begin_connecting(fd, address, port) == 0 || errno == EINPROGRESS);

	race->sockets[race->count++] = (struct pollfd){ has_begun ? fd_move(&fd) : -1, POLLOUT, 0 };
}

int network_race_wait(struct race *race, int64_t timeout)
{
	for (int64_t deadline = clock_after(timeout);;) {
		bool any_left = false;

		for (size_t i = 0; i < race->count; i++) {
			struct pollfd *socket = &race->sockets[i];

			if (socket->revents & (POLLERR | POLLHUP))
				fd_drop(&socket->fd);
			if (socket->fd >= 0 && socket->revents) {
				race->winner = i;
				return fd_move(&socket->fd);
			}
			any_left |= socket->fd >= 0;
		}
		if (!any_left || poll(race->sockets, race->count, clock_left(deadline)) <= 0)
			return -1;
	}
}

void network_race_end(struct race *race)
{
	for (size_t i = 0; i < race->count; i++)
		fd_drop(&race->sockets[i].fd);
}
