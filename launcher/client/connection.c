/* One request on each connection, and its replies. */
#include "launcher/client/client.h"

#include "launcher/client/errors.h"

#include <errno.h>

#define SEND_TIMEOUT (8 * SECOND)
#define MAX_REPLY_SIZE (64 * MIB)

bool client_found_no_broker(const struct client *client, int error, struct problem *problem)
{
	return problem_fail(
		problem, ERROR_BROKER_UNAVAILABLE,
		"no broker answers at %s (%s); ask the administrator to start gangwayd, or set "
		"GANGWAY_SOCKET",
		client->socket, strerror(error));
}

bool client_garbled(struct problem *problem)
{
	return problem_fail(
		problem, ERROR_BAD_REPLY,
		"the broker's answer makes no sense; use the gangway that came with it");
}

int client_send(const struct client *client, struct message *message, struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct wire body = WIRE_ENCODE(&scratch, message_wire, message);

	if (body.at > MAX_REQUEST_SIZE) {
		problem_set(problem, ERROR_TOO_LARGE,
			    "the command and its variables are over 4 MiB; pass large data as a "
			    "file or on stdin");
		return -1;
	}

	int connection = socket_connect(client->socket, clock_after(SEND_TIMEOUT));

	if (connection < 0) {
		client_found_no_broker(client, -connection, problem);
		return -1;
	}
	/* If this fails, the reply says why: a broker may refuse before it has read everything. */
	frame_send(connection, operation_version(message->operation), FRAME_REQUEST, &body, NULL,
		   clock_after(SEND_TIMEOUT));
	return connection;
}

static void tell_progress(const struct client *client, const char *text)
{
	if (client->on_progress)
		client->on_progress(client->context, text);
}

bool client_next(const struct client *client, int connection, int64_t timeout, struct frame *frame,
		 struct problem *problem)
{
	const char *progress = NULL;
	int r;

	while ((r = frame_receive(connection, client->arena, MAX_REPLY_SIZE, true,
				  clock_after(timeout), frame)) == 0 &&
	       LAUNCHER_READ(frame, FRAME_PROGRESS, wire_string, &progress))
		tell_progress(client, progress);
	if (progress)
		tell_progress(client, NULL);
	if (r == -ETIMEDOUT)
		return client_found_no_broker(client, ETIMEDOUT, problem);
	if (r == -ECONNRESET)
		return problem_fail(
			problem, ERROR_BROKER_LOST,
			"the broker ended before it had finished, and so did any command under "
			"way; check what was done, and try again once it is back");
	if (r < 0)
		return client_garbled(problem);
	if (frame_is(frame, GUARDS_VERSION, FRAME_DONE) ||
	    frame_is(frame, GUARDS_VERSION, FRAME_LEASE))
		return true;
	if (frame->type != FRAME_PROBLEM)
		return frame->version == LAUNCHER_VERSION || client_garbled(problem);
	if (frame->version < LAUNCHER_VERSION)
		return problem_fail(
			problem, ERROR_BAD_VERSION,
			"the broker is of an earlier release than this program; ask the "
			"administrator to restart gangwayd, to finish the upgrade");
	/* In any later version, so that a newer broker can say what is wrong. */
	*problem = (struct problem){ 0 };
	return !FRAME_READ(frame, frame->version, FRAME_PROBLEM, problem_wire, problem) &&
	       client_garbled(problem);
}
