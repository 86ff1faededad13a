/* The sandbox's end of a tunnel, as a process of its own, and the listeners of its links. */
#include "guest/guest.h"
#include "ipc/builtin.h"
#include "transfer/tunnel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>

#define FIRST_LISTENER 3
#define SHORTAGE_PAUSE 50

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
		OWNED_FD int fd =
			network_listen(address_of(hosts, link), (uint16_t)link->port, false);

		/* Above the numbers that the tunnel's process gets them under. */
		listeners[listener_count++] =
			fcntl(fd, F_DUPFD_CLOEXEC, FIRST_LISTENER + MAX_LIST_ITEMS);
	}
}

bool ports_prepare(struct arena *arena, strings words, struct spawn *spawn)
{
	bool outward = streq(words.v[0], BUILTIN_LINKS);

	if (!outward && (!streq(words.v[0], BUILTIN_FORWARD) || words.n == 1))
		return false;
	spawn->argv = (strings){ 0 };
	spawn->workdir = "/";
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

/* On loopback a refusal comes at once. Only a full backlog leaves a connection under way. */
static int connect_to(const void *address, socklen_t size)
{
	OWNED_FD int fd = socket(((const struct sockaddr *)address)->sa_family,
				 SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error = 0;

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    (connect(fd, address, size) < 0 && errno != EINPROGRESS) ||
	    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error }) < 0 || error)
		return -1;
	return fd_move(&fd);
}

/* A server that listens on "localhost" may have only one of these. */
static struct tunnel_end dial(void *context, uint32_t target)
{
	const strings *ports = context;

	if (target >= ports->n)
		return (struct tunnel_end){ -1 };

	uint16_t port = htons((uint16_t)strtoul(ports->v[target], NULL, 10));
	const struct sockaddr_in four = { AF_INET, port, { htonl(INADDR_LOOPBACK) } };
	const struct sockaddr_in6 six = { AF_INET6, port, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int fd = connect_to(&four, sizeof four);

	return (struct tunnel_end){ fd >= 0 ? fd : connect_to(&six, sizeof six) };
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
