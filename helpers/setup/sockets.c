/* The socket that launchers reach, and systemd's. The environment that this reads is root's. */
#include "common/notices.h"
#include "common/socket.h"
#include "helpers/setup/setup.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>

#define INHERITED_LISTENER 3

void setup_sockets(struct host *host)
{
	const char *pid = getenv("LISTEN_PID"), *count = getenv("LISTEN_FDS");

	host->listener_inherited =
		pid && count && strtol(pid, NULL, 10) == getpid() && streq(count, "1");
	host->listener =
		host->listener_inherited ? INHERITED_LISTENER : socket_listen(BROKER_SOCKET);
	/* Blocking, so that a connection wakes only one of the threads that wait for it. */
	if (host->listener < 0 || fcntl(host->listener, F_SETFL, 0) < 0)
		err(1, "cannot listen in %s", host->run_dir);
	host->notices = notices_connect();
}
