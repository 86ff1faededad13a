/*
 * Small messages go through a buffer. A direction that fills it gets a pipe, through which the
 * kernel moves pages instead of copying them. All workers share one uid's allowance of pipe memory,
 * so each takes only a few pipes, and does without where it gets none.
 */
#include "proxy/worker/relay.h"

#include "common/tcp.h"
#include "common/threads.h"
#include "proxy/worker/config.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define BUFFER_SIZE (64 * KIB)
#define PIPE_SIZE MIB
#define MOST_PIPES 4
#define TLS_HANDSHAKE 22 /* the first byte of a ClientHello */

struct direction {
	int from, to;
	_Atomic uint64_t *moved;
	char *buffer;
	int pipe[2];	       /* -1 until it has one */
	size_t start, waiting; /* in the buffer, or in the pipe */
	bool wants_pipe, tried_pipe;
	bool is_urgent;	       /* the one byte that is waiting */
	bool ended, was_reset; /* `from` has no more; and that was no clean end */
	bool is_unwanted;      /* `to` takes no more */
};

static atomic_uint pipes;

static void drop_pipe(struct direction *direction)
{
	if (direction->pipe[0] >= 0)
		pipes--;
	fd_drop(&direction->pipe[0]);
	fd_drop(&direction->pipe[1]);
}

static void try_pipe(struct direction *direction)
{
	direction->tried_pipe = true;
	if (pipes++ >= MOST_PIPES || pipe2(direction->pipe, O_NONBLOCK | O_CLOEXEC) < 0)
		pipes--;
	else if (fcntl(direction->pipe[1], F_SETPIPE_SZ, (int)PIPE_SIZE) < 0)
		drop_pipe(direction);
}

/* splice stops for good at an urgent byte, while poll goes on saying that there is more. */
static void take_in(struct direction *direction, bool urgent_byte_is_near)
{
	if (direction->wants_pipe && !direction->tried_pipe)
		try_pipe(direction);
	direction->is_urgent = urgent_byte_is_near && tcp_is_at_urgent_byte(direction->from);

	ssize_t n = direction->pipe[1] < 0 || direction->is_urgent
			    ? 0
			    : splice(direction->from, NULL, direction->pipe[1], NULL, PIPE_SIZE,
				     SPLICE_F_NONBLOCK);

	if (n == 0) {
		drop_pipe(direction);
		n = read(direction->from, direction->buffer,
			 direction->is_urgent ? 1 : BUFFER_SIZE);
	}
	if (n < 0 && errno == EAGAIN)
		return;
	direction->start = 0;
	direction->waiting = n < 0 ? 0 : (size_t)n;
	direction->wants_pipe = n == BUFFER_SIZE;
	direction->ended = n <= 0;
	direction->was_reset |= n < 0;
}

/* A write takes the news of a reset, and the next read would then seem to have found an end. */
static void pass_on(struct direction *direction, struct direction *other)
{
	ssize_t n = direction->pipe[0] >= 0
			    ? splice(direction->pipe[0], NULL, direction->to, NULL,
				     direction->waiting, SPLICE_F_NONBLOCK)
			    : send(direction->to, direction->buffer + direction->start,
				   direction->waiting, direction->is_urgent ? MSG_OOB : 0);

	if (n < 0 && errno != EAGAIN) {
		other->was_reset |= errno != EPIPE;
		direction->is_unwanted = true;
		direction->waiting = 0;
	}
	if (n < 0)
		return;
	direction->start += (size_t)n;
	direction->waiting -= (size_t)n;
	*direction->moved += (uint64_t)n;
}

static bool may_read(const struct direction *direction)
{
	return !direction->waiting && !direction->ended && !direction->is_unwanted;
}

/* Returns whether it has just come to an end that is to be passed on. */
static bool advance(struct direction *direction, struct direction *other, int from, int to)
{
	bool fresh = from & ~POLLOUT && may_read(direction);

	if (fresh)
		take_in(direction, from & POLLPRI);
	if (direction->waiting && (fresh || to & ~(POLLIN | POLLPRI)))
		pass_on(direction, other);
	return fresh && direction->ended && !direction->was_reset;
}

/* For the socket that one direction reads and the other writes. A reset shows in any case. */
static struct pollfd watch(const struct direction *reading, const struct direction *writing)
{
	short events = (short)((may_read(reading) ? POLLIN | POLLPRI : 0) |
			       (writing->waiting ? POLLOUT : 0));

	/* With both directions closed, the kernel would say so without end. */
	return (struct pollfd){ writing->ended && !events ? -1 : reading->from, events };
}

/*
 * Once one side takes no more, what it had sent is passed on as far as the other side has room, as
 * the kernel would have done. That may be an early refusal. `events` are that side's own.
 */
static bool is_spent(const struct connection *connection, struct direction *direction,
		     struct direction *other, int events)
{
	if (!other->is_unwanted && !direction->was_reset && !(events & POLLERR))
		return false;
	for (bool moved = true; moved && !direction->ended && !direction->is_unwanted;) {
		uint64_t before = *direction->moved;

		if (advance(direction, other, POLLIN, POLLOUT))
			connection_pass_end(connection, direction->to);
		moved = *direction->moved != before;
	}
	return true;
}

/* No value goes to another port, and the host would only refuse what stands for it. */
static bool may_hold_placeholder(const struct direction *out)
{
	return out->start &&
	       (*out->buffer == TLS_HANDSHAKE ||
		memmem(out->buffer, out->start, PLACEHOLDER_MARK, strlen(PLACEHOLDER_MARK)));
}

static void note_placeholder(struct connection *connection)
{
	HOLD(&config_mutex);
	if (config_holds_value_for(connection->host, TLS_PORT))
		connection_refuse(connection, NOTE_PLACEHOLDER, NULL, NULL);
}

void relay(struct connection *connection, const void *first, size_t size)
{
	char buffers[2][BUFFER_SIZE];
	struct direction out = { connection->client, connection->server, &connection->sent,
				 buffers[0],	     { -1, -1 },	 .waiting = size };
	struct direction in = { connection->server,
				connection->client,
				&connection->received,
				buffers[1],
				{ -1, -1 } };

	if (size)
		memcpy(out.buffer, first, size);
	tcp_keep_urgent_bytes(connection->client);
	tcp_keep_urgent_bytes(connection->server);
	for (bool is_first = !size; !(out.ended && in.ended) && !connection->is_cut;) {
		struct pollfd client = watch(&out, &in), server = watch(&in, &out),
			      both[] = { client, server };

		connection->idle_since = out.ended ? clock_now() : 0;
		if (poll(both, 2, out.ended ? (int)STALL_TIMEOUT : -1) == 0)
			break;
		if (advance(&out, &in, both[0].revents, both[1].revents))
			connection_finish_sending(connection);
		if (is_first && may_hold_placeholder(&out))
			note_placeholder(connection);
		is_first &= !out.start;
		if (advance(&in, &out, both[1].revents, both[0].revents))
			connection_pass_end(connection, connection->client);

		bool host_has_gone = is_spent(connection, &in, &out, both[1].revents);

		if (host_has_gone && !out.ended && (in.was_reset || !in.ended))
			connection_refuse(connection, NOTE_RESET, NULL, NULL);
		if (host_has_gone || is_spent(connection, &out, &in, both[0].revents))
			break;
	}
	drop_pipe(&out);
	drop_pipe(&in);
}
