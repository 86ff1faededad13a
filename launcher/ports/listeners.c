#include "launcher/ports/listeners.h"

#include "common/socket.h"
#include "common/tcp.h"
#include "launcher/base/launcher.h"
#include "launcher/ports/owner.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>

/* The forwarder of a sandbox that has just been stopped may wait a second for its standby. */
#define TAKEN_TIMEOUT (2 * SECOND)
#define SHORTAGE_PAUSE 50

struct socket_file {
	const char *path;
	dev_t device;
	ino_t inode;
};

static LIST(struct socket_file) files;

static void remove_files(void)
{
	struct stat st;

	EACH(file, files)
		if (lstat(file->path, &st) == 0 && st.st_dev == file->device &&
		    st.st_ino == file->inode)
			unlink(file->path);
	files.n = 0;
}

void listeners_adopt(listeners all)
{
	EACH(listener, all) {
		struct sockaddr_un address = { 0 };
		struct stat st;

		if (getsockname(listener->fd, (struct sockaddr *)&address,
				&(socklen_t){ sizeof address - 1 }) == 0 &&
		    address.sun_family == AF_UNIX && lstat(address.sun_path, &st) == 0)
			*PUSH(memory, files) =
				(struct socket_file){ arena_string(memory, address.sun_path),
						      st.st_dev, st.st_ino };
	}
}

void listeners_close(listeners all)
{
	remove_files();
	EACH(listener, all)
		fd_drop(&listener->fd);
}

void listeners_hand_over(listeners all)
{
	files.n = 0;
	listeners_close(all);
}

/* -errno on failure. */
static int listen_at(const void *address, socklen_t size)
{
	int family = ((const struct sockaddr *)address)->sa_family;
	OWNED_FD int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;

	if (fd < 0 ||
	    (family != AF_UNIX && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
				   setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0)) ||
	    bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return fd_move(&fd);
}

/* Only a socket of our own that nobody answers at, such as a killed forward leaves. */
static bool is_stale(const char *path)
{
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISSOCK(st.st_mode) || st.st_uid != getuid())
		return false;

	OWNED_FD int probe = socket_connect(path, clock_now());

	return probe == -ECONNREFUSED;
}

/* Both return 0 or -errno. */
static int open_socket(const struct route *route, uint32_t target, listeners *all)
{
	struct sockaddr_un address = { AF_UNIX };

	if (strlen(route->path) >= sizeof address.sun_path - 1)
		return -ENAMETOOLONG;
	memcpy(address.sun_path, route->path, strlen(route->path));
	if (is_stale(route->path))
		unlink(route->path);

	mode_t mask = umask(0177);
	struct host_listener listener = { listen_at(&address, sizeof address), target };

	umask(mask);
	if (listener.fd < 0)
		return listener.fd;
	*PUSH(memory, *all) = listener;
	listeners_adopt((listeners){ &listener, 1 });
	return 0;
}

/* On both loopbacks: "localhost" may mean either, and another user could take the other. */
static int open_port(struct route *route, uint32_t target, listeners *all)
{
	struct sockaddr_in four = { AF_INET,
				    htons((uint16_t)route->local),
				    { htonl(INADDR_LOOPBACK) } };
	OWNED_FD int first = listen_at(&four, sizeof four);

	if (first < 0)
		return first;
	if (getsockname(first, (struct sockaddr *)&four, &(socklen_t){ sizeof four }) < 0)
		return -errno;
	if (!launcher_is_inside() && !owner_can_be_told(first))
		die(ERROR_CANNOT_RUN,
		    "this kernel does not say whose a connection is, so a port would be open to "
		    "every user; give a socket's path as LOCAL, or ask the administrator to load "
		    "the module tcp_diag");

	const struct sockaddr_in6 six = { AF_INET6, four.sin_port,
					  .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int second = listen_at(&six, sizeof six);

	if (second < 0 && second != -EAFNOSUPPORT && second != -EADDRNOTAVAIL)
		return second;
	route->local = ntohs(four.sin_port);
	*PUSH(memory, *all) = (struct host_listener){ fd_move(&first), target };
	if (second >= 0)
		*PUSH(memory, *all) = (struct host_listener){ second, target };
	return 0;
}

listeners listeners_open(routes wanted)
{
	int64_t deadline = clock_after(TAKEN_TIMEOUT);
	listeners all = { 0 };

	EACH(route, wanted) {
		uint32_t target = (uint32_t)(route - wanted.v);
		int r;

		while ((r = route->path ? open_socket(route, target, &all)
					: open_port(route, target, &all)) == -EADDRINUSE &&
		       clock_now() < deadline)
			poll(NULL, 0, 10);
		if (r < 0)
			listeners_close(all);
		if (r == -EADDRINUSE)
			die(ERROR_PORT_TAKEN, "%s is taken; choose another%s", route_address(route),
			    route->path ? ", or remove that file"
					: format(", or write 0:%u for any free port", route->port));
		if (r < 0)
			die(ERROR_BAD_USAGE, "cannot listen at %s: %s; choose %s",
			    route_address(route), strerror(-r),
			    route->path ? "a path of under 107 bytes in a directory of yours"
					: format("a port above 1023, as in 8080:%u", route->port));
	}
	return all;
}

int listener_accept(const struct host_listener *listener)
{
	OWNED_FD int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0 && errno != EAGAIN)
		poll(NULL, 0, SHORTAGE_PAUSE);
	if (fd < 0)
		return LISTENER_NOBODY;
	tcp_take_up(fd);
	/* Only a sandbox's own processes reach its loopback. */
	return launcher_is_inside() || owner_is_peer(fd) ? fd_move(&fd) : LISTENER_STRANGER;
}
