#include "launcher/requests/guard_link.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#define SETTLE_TIMEOUT (2 * MINUTE)

static int socket_at(const char *address, bool binds)
{
	struct sockaddr_un name = { AF_UNIX };
	int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gangway-guard-%.64s",
			      address);
	OWNED_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);

	return fd < 0 || (binds ? bind : connect)(fd, (const struct sockaddr *)&name, size) < 0
		       ? -1
		       : fd_move(&fd);
}

/* Closes it unless the peer has our uid. */
static int if_ours(int socket)
{
	OWNED_FD int fd = socket;
	struct ucred peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
			       peer.uid == getuid()
		       ? fd_move(&fd)
		       : -1;
}

int guard_listen(const char *address)
{
	OWNED_FD int fd = socket_at(address, true);

	return listen(fd, SOMAXCONN) < 0 ? -1 : fd_move(&fd);
}

int guard_accept(int listener)
{
	return if_ours(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

int guard_connect(const char *address)
{
	return if_ours(socket_at(address, false));
}

void guard_catch_up(int guard, strings *notes)
{
	int64_t deadline = clock_after(SETTLE_TIMEOUT);
	strings told = { 0 };
	struct frame frame;

	/* One that has gone had nothing left to say. */
	if (guard < 0 || frame_send(guard, GUARD_VERSION, GUARD_CATCH_UP, NULL, NULL, deadline) < 0)
		return;

	int r = frame_receive(guard, memory, MIB, false, deadline, &frame);

	if (r == -ETIMEDOUT)
		strings_add(memory, notes,
			    "the guard of the mounts does not answer; stop the sandbox before you "
			    "use them on the host [guard-failed]");
	if (r == 0 && FRAME_READ(&frame, GUARD_VERSION, GUARD_NOTES, wire_strings, &told))
		EACH(note, told)
			strings_add(memory, notes, *note);
}
