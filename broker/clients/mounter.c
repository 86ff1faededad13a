/*
 * Questions to the mounter, from any thread. It can be slow, since it touches users' file systems.
 */
#include "broker/clients/mounter.h"

#include "broker/host/host.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

int mounter_connect(void)
{
	return socket_open_channel(host.mounter, clock_after(MOUNTER_TIMEOUT));
}

bool mounter_ask(int channel, struct mounter_request *request, struct mounter_reply *reply)
{
	return mounter_ask_with(channel, request, "", &(struct fds){ 0 }, reply);
}

bool mounter_ask_with(int channel, struct mounter_request *request, const char *text,
		      struct fds *fds, struct mounter_reply *reply)
{
	struct iovec parts[2] = { { request, sizeof *request }, { (char *)text, strlen(text) } };
	int64_t deadline = clock_after(MOUNTER_TIMEOUT);
	const struct fds sent = *fds;

	request->size = strlen(text);
	fds->n = 0;
	if (channel < 0 || socket_send(channel, parts, &sent, deadline) < 0 ||
	    socket_receive(channel, reply, sizeof *reply, fds, deadline) < 0)
		*reply = (struct mounter_reply){ STEP_REQUEST, ETIMEDOUT };
	reply->path[sizeof reply->path - 1] = 0;
	return reply->failed_step == STEP_DONE;
}

void mounter_close(int *channel)
{
	/* The mounter closes its end once everything is unmounted. */
	if (*channel >= 0 && shutdown(*channel, SHUT_WR) == 0)
		fd_wait(*channel, POLLIN, clock_after(MOUNTER_TIMEOUT));
	fd_drop(channel);
}
