/* The sandbox's end of a tunnel, as a process of its own, and the listeners of its links. */
#include "common/tcp.h"
#include "guest/guest.h"
#include "ipc/builtin.h"
#include "model/addresses.h"
#include "transfer/tunnel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>

#define FIRST_LISTENER 3
#define SHORTAGE_PAUSE 50
/* In the environment of a tunnel. */
#define FOR_A_LINK "GANGWAY_LINK"

/* They are ours from the set-up on, so that a first command need not wait for the tunnel. */
static int listeners[MAX_LIST_ITEMS];
static size_t listener_count;

/* That which the sandbox's /etc/hosts has for the link's name. */
static uint32_t address_of(pairs hosts, const struct link *link)
{
	struct in_addr address = { htonl(INADDR_LOOPBACK) };

	inet_pton(AF_INET, pairs_value(hosts, link->sandbox), &address);
	return ntohl(address.s_addr);
}

void ports_listen_for_links(link_list links, pairs hosts)
{
	EACH(link, links) {
		OWNED_FD int fd = tcp_listen(address_of(hosts, link), (uint16_t)link->port, false);

		/* Above the numbers that the tunnel's process gets them under. */
		listeners[listener_count++] =
			fcntl(fd, F_DUPFD_CLOEXEC, FIRST_LISTENER + MAX_LIST_ITEMS);
	}
}

bool ports_prepare(struct arena *arena, const struct command *command, struct spawn *spawn)
{
	const strings words = command->argv;
	bool outward = streq(words.v[0], BUILTIN_LINKS);

	if (!outward && (!streq(words.v[0], BUILTIN_FORWARD) || words.n == 1))
		return false;
	spawn->argv = (strings){ 0 };
	spawn->workdir = "/";
	if (command->linked_from)
		strings_add(arena, &spawn->env, FOR_A_LINK "=1");
	spawn->is_helper = true;
	strings_add(arena, &spawn->argv, GUEST_PROGRAM);
	strings_add(arena, &spawn->argv, outward ? TUNNEL_FROM_V1 : TUNNEL_TO_V1);
	for (size_t i = 1; !outward && i < words.n; i++)
		strings_add(arena, &spawn->argv, words.v[i]);
	for (size_t i = 0; outward && i < listener_count; i++)
		*PUSH(arena, spawn->extra) =
			(struct passed_fd){ listeners[i], FIRST_LISTENER + (int)i };
	if (outward)
		strings_add(arena, &spawn->argv, arena_format(arena, "%zu", listener_count));
	return true;
}

/* False if it is for a link, and cannot come from the links' own address. */
static bool choose_source(int fd, sa_family_t family)
{
	const struct sockaddr_in four = { AF_INET, 0, { htonl(LINK_SOURCE) } };
	struct sockaddr_in6 six = { AF_INET6 };

	if (!getenv(FOR_A_LINK))
		return true;
	inet_pton(AF_INET6, LINK_SOURCE_6, &six.sin6_addr);
	/*
	 * Without this, each connection would keep a port from all others until its TIME_WAIT ends.
	 */
	setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int));
	return (family == AF_INET ? bind(fd, (const struct sockaddr *)&four, sizeof four)
				  : bind(fd, (const struct sockaddr *)&six, sizeof six)) == 0;
}

/* Within a sandbox a refusal comes at once. Only a full backlog leaves a connection under way. */
static int connect_to(const void *address, socklen_t size)
{
	const sa_family_t family = ((const struct sockaddr *)address)->sa_family;
	OWNED_FD int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error = 0;

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    !choose_source(fd, family) ||
	    (connect(fd, address, size) < 0 && errno != EINPROGRESS) ||
	    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error }) < 0 || error)
		return -1;
	return fd_move(&fd);
}

/* For a server that is bound to its host's name. */
static int connect_to_own_address(uint16_t port)
{
	struct ifaddrs *all = NULL;
	int fd = -1;

	getifaddrs(&all);
	for (const struct ifaddrs *own = all; own && fd < 0; own = own->ifa_next) {
		struct sockaddr_in address;

		if (!own->ifa_addr || own->ifa_addr->sa_family != AF_INET)
			continue;
		memcpy(&address, own->ifa_addr, sizeof address);
		address.sin_port = port;
		fd = connect_to(&address, sizeof address);
	}
	freeifaddrs(all);
	return fd;
}

/* A server that listens on "localhost" may have only one of the first two. */
static struct tunnel_end dial(void *context, uint32_t target)
{
	const strings *ports = context;

	if (target >= ports->n)
		return (struct tunnel_end){ -1 };

	uint16_t port = htons((uint16_t)strtoul(ports->v[target], NULL, 10));
	const struct sockaddr_in four = { AF_INET, port, { htonl(INADDR_LOOPBACK) } };
	const struct sockaddr_in6 six = { AF_INET6, port, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int fd = connect_to(&four, sizeof four);

	if (fd < 0)
		fd = connect_to(&six, sizeof six);
	return (struct tunnel_end){ fd >= 0 ? fd : connect_to_own_address(port) };
}

static void accept_all(struct tunnel *tunnel, uint32_t target)
{
	for (int fd; tunnel_has_room(tunnel);
	     tunnel_open(tunnel, (struct tunnel_end){ fd }, target)) {
		if ((fd = accept4(FIRST_LISTENER + (int)target, NULL, NULL, SOCK_NONBLOCK)) >= 0)
			continue;
		if (errno != EAGAIN)
			poll(NULL, 0, SHORTAGE_PAUSE);
		return;
	}
}

bool ports_is_tunnel(strings argv)
{
	return argv.n >= 3 && (streq(argv.v[1], TUNNEL_TO_V1) || streq(argv.v[1], TUNNEL_FROM_V1));
}

int ports_tunnel_main(strings argv)
{
	strings ports = { argv.v + 2, argv.n - 2 };
	bool opens = streq(argv.v[1], TUNNEL_FROM_V1);
	uint32_t count = opens ? (uint32_t)strtoul(argv.v[2], NULL, 10) % (MAX_LIST_ITEMS + 1) : 0;
	struct tunnel *tunnel =
		tunnel_new(STDIN_FILENO, STDOUT_FILENO, opens ? NULL : dial, &ports);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGTERM, SIG_IGN); /* servers finish their work through it during a stop's grace */
	for (bool going = true; going || tunnel_connections(tunnel);) {
		OWNED_ARENA struct arena scratch = { 0 };
		poll_list watched = { 0 };

		for (uint32_t i = 0; i < count; i++)
			*PUSH(&scratch, watched) = (struct pollfd){
				tunnel_has_room(tunnel) ? FIRST_LISTENER + (int)i : -1, POLLIN, 0
			};
		tunnel_watch(tunnel, &scratch, &watched);
		if (poll(watched.v, watched.n, -1) < 0 && errno != EINTR)
			break;
		for (uint32_t i = 0; i < count; i++)
			if (watched.v[i].revents)
				accept_all(tunnel, i);
		going = tunnel_advance(tunnel, watched.v);
	}
	tunnel_free(tunnel);
	return 0;
}
