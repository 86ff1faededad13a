/*
 * Bytes are spliced from socket to pipe to socket, and copied only where a socket is full. Each
 * connection sends only what it has credit for, so the shared pipe can always be emptied, one slow
 * reader holds up no other, and what waits for it is bounded.
 *
 * A stream is whole only with its KIND_END. Without that, the socket that it went to is reset.
 */
#include "transfer/tunnel.h"

#include "common/tcp.h"
#include "transfer/joint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define FIRST_WINDOW (64 * KIB)
#define LARGEST_WINDOW (4 * MIB)
#define GROWTH_FOR_ALL (16 * MIB)
#define PIPE_SIZE MIB
#define FRAMES_IN_A_TURN 64
/* Of frames that the other end does not read, while it goes on asking. */
#define LONGEST_QUEUE MIB
#define SPLICING (SPLICE_F_NONBLOCK | SPLICE_F_MOVE)

enum kind {
	KIND_OPEN = 1, /* `size` is the target */
	KIND_DATA,     /* and that many bytes follow */
	KIND_CREDIT,
	KIND_END,    /* no more data this way */
	KIND_CLOSE,  /* the last about this connection; once both have said it, its id is free */
	KIND_URGENT, /* `size` is one byte of data, which was sent as TCP's urgent one */
};

#define CLOSED_AS_REFUSED 1 /* as the `size` of KIND_CLOSE */

/* Both ends are on one machine. */
struct header {
	uint16_t kind, id;
	uint32_t size;
};

struct bytes {
	char *data;
	size_t start, end, room;
};

struct connection {
	int socket; /* -1 once we have said KIND_CLOSE */
	struct joint *joint;
	int side;
	uint64_t taken, given; /* bytes from the socket, and for it */
	size_t urgent_left;    /* of those that are waiting, up to and with an urgent one; or 0 */
	bool was_reset;
	size_t watched_at; /* plus one, or 0 */
	bool in_use, may_be_readable;
	bool read_all, peer_ended, peer_closed, write_over, is_finished;
	size_t credit;		      /* what we may still send */
	size_t window, allowed, owed; /* the other end's: in all, unused, and to give back */
	size_t smooth;		      /* taken by the socket since it was last full */
	struct bytes waiting;
};

struct tunnel {
	int in, out, stage[2], landing[2]; /* our own pipes, on the way out and in */
	tunnel_dialer *dial;
	void *context;
	bool broken, enlarged;
	bool unheard; /* the other end reads no more, but what it has written may still come */
	struct tunnel_losses losses;
	size_t watched_at, count, top, turn, growth;

	struct header header; /* that is being read; of data, `size` counts down */
	size_t header_size;

	/* In this order: `ahead` bytes of the queue, the stage, and the rest of the queue. */
	struct bytes queue;
	size_t ahead, staged;

	struct connection connections[TUNNEL_MOST_CONNECTIONS];
};

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t bytes_size(const struct bytes *bytes)
{
	return bytes->end - bytes->start;
}

/* Where that many more go. */
static char *bytes_room(struct bytes *bytes, size_t more)
{
	if (bytes->start && bytes->end + more > bytes->room) {
		memmove(bytes->data, bytes->data + bytes->start, bytes_size(bytes));
		bytes->end -= bytes->start;
		bytes->start = 0;
	}
	if (bytes->end + more > bytes->room) {
		bytes->room = (bytes->end + more) * 3 / 2;

		char *larger = realloc(bytes->data, bytes->room);

		if (!larger)
			_exit(STATUS_REFUSED);
		bytes->data = larger;
	}
	return bytes->data + bytes->end;
}

static void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}

struct tunnel *tunnel_new(int in, int out, tunnel_dialer *dial, void *context)
{
	struct tunnel *tunnel = calloc(1, sizeof *tunnel);

	if (!tunnel)
		_exit(STATUS_REFUSED);
	tunnel->in = in;
	tunnel->out = out;
	tunnel->dial = dial;
	tunnel->context = context;
	tunnel->stage[0] = tunnel->stage[1] = tunnel->landing[0] = tunnel->landing[1] = -1;
	tunnel->broken = pipe2(tunnel->stage, O_CLOEXEC | O_NONBLOCK) < 0 ||
			 pipe2(tunnel->landing, O_CLOEXEC | O_NONBLOCK) < 0 ||
			 fcntl(in, F_SETFL, O_NONBLOCK) < 0 || fcntl(out, F_SETFL, O_NONBLOCK) < 0;
	return tunnel;
}

/* Unless its stream was finished, this resets it. */
static void close_socket(struct connection *connection)
{
	struct joint *joint = connection->joint;

	fd_drop(&connection->socket);
	bytes_free(&connection->waiting);
	connection->joint = NULL;
	if (joint && !--joint->ends_left)
		free(joint);
	else if (joint)
		joint->is_cut[!connection->side] = !connection->is_finished;
}

void tunnel_free(struct tunnel *tunnel)
{
	for (size_t id = 0; id < tunnel->top; id++) {
		if (tunnel->connections[id].in_use)
			close_socket(&tunnel->connections[id]);
	}
	fd_drop(&tunnel->in);
	fd_drop(&tunnel->out);
	for (int end = 0; end < 2; end++) {
		fd_drop(&tunnel->stage[end]);
		fd_drop(&tunnel->landing[end]);
	}
	bytes_free(&tunnel->queue);
	free(tunnel);
}

static void say(struct tunnel *tunnel, const struct connection *connection, enum kind kind,
		size_t size)
{
	const struct header header = { kind, (uint16_t)(connection - tunnel->connections),
				       (uint32_t)size };

	if (tunnel->unheard)
		return;
	memcpy(bytes_room(&tunnel->queue, sizeof header), &header, sizeof header);
	tunnel->queue.end += sizeof header;
	tunnel->broken |= bytes_size(&tunnel->queue) > LONGEST_QUEUE;
}

static void stop_sending(struct tunnel *tunnel)
{
	tunnel->unheard = true;
	tunnel->staged = tunnel->ahead = 0;
	bytes_free(&tunnel->queue);
	fd_drop(&tunnel->out);
}

/* True once all has gone out. */
static bool flush(struct tunnel *tunnel)
{
	struct bytes *queue = &tunnel->queue;

	while (tunnel->staged || bytes_size(queue)) {
		bool from_stage = tunnel->staged && !tunnel->ahead;
		ssize_t n = from_stage ? splice(tunnel->stage[0], NULL, tunnel->out, NULL,
						tunnel->staged, SPLICING)
				       : write(tunnel->out, queue->data + queue->start,
					       tunnel->staged ? tunnel->ahead : bytes_size(queue));

		if (n <= 0) {
			if (n == 0 || errno != EAGAIN)
				stop_sending(tunnel);
			return false;
		}
		if (from_stage)
			tunnel->staged -= (size_t)n;
		else
			queue->start += (size_t)n;
		tunnel->ahead -= smaller(tunnel->ahead, (size_t)n);
	}
	return true;
}

/* Whether the socket has bytes that nobody will take. Notes its end, if that is what it has. */
static bool has_unwanted_bytes(struct connection *connection)
{
	ssize_t n = connection->peer_closed && !connection->read_all
			    ? recv(connection->socket, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT)
			    : -1;

	connection->read_all |= n == 0;
	return n > 0;
}

/*
 * Passes an end on once all before it is through, and lets go once both directions are over. A
 * reset waits for nothing, since the socket's peer may be writing and not reading.
 */
static void close_if_done(struct tunnel *tunnel, struct connection *connection)
{
	bool is_open = connection->socket >= 0;

	if (is_open && connection->peer_ended && !bytes_size(&connection->waiting) &&
	    !connection->write_over) {
		tcp_finish(connection->socket);
		connection->write_over = connection->is_finished = true;
	}
	if (is_open &&
	    ((connection->write_over && (connection->read_all || connection->peer_closed)) ||
	     (connection->peer_closed && !connection->peer_ended) ||
	     has_unwanted_bytes(connection))) {
		close_socket(connection);
		say(tunnel, connection, KIND_CLOSE, 0);
	}
	if (connection->socket >= 0 || !connection->peer_closed)
		return;
	tunnel->growth -= connection->window - FIRST_WINDOW;
	tunnel->count--;
	bytes_free(&connection->waiting);
	*connection = (struct connection){ 0 };
	while (tunnel->top && !tunnel->connections[tunnel->top - 1].in_use)
		tunnel->top--;
}

static struct connection *take_up(struct tunnel *tunnel, size_t id, struct tunnel_end end)
{
	if (!end.joint) {
		tcp_take_up(end.socket);
		tcp_keep_urgent_bytes(end.socket);
	}
	tunnel->connections[id] = (struct connection){ end.socket,
						       end.joint,
						       end.side,
						       .in_use = true,
						       .credit = FIRST_WINDOW,
						       .window = FIRST_WINDOW,
						       .allowed = FIRST_WINDOW };
	tunnel->count++;
	if (id >= tunnel->top)
		tunnel->top = id + 1;
	return &tunnel->connections[id];
}

bool tunnel_has_room(const struct tunnel *tunnel)
{
	return !tunnel->broken && tunnel->count < TUNNEL_MOST_CONNECTIONS;
}

size_t tunnel_connections(const struct tunnel *tunnel)
{
	return tunnel->count;
}

bool tunnel_owes(const struct tunnel *tunnel)
{
	for (size_t id = 0; id < tunnel->top; id++) {
		const struct connection *connection = &tunnel->connections[id];

		if (connection->in_use && connection->socket >= 0 &&
		    (bytes_size(&connection->waiting) || !connection->read_all))
			return true;
	}
	return tunnel->staged || bytes_size(&tunnel->queue);
}

struct tunnel_losses tunnel_take_losses(struct tunnel *tunnel)
{
	const struct tunnel_losses losses = tunnel->losses;

	tunnel->losses = (struct tunnel_losses){ 0 };
	return losses;
}

void tunnel_open(struct tunnel *tunnel, struct tunnel_end end, uint32_t target)
{
	size_t id = 0;

	if (!tunnel_has_room(tunnel)) {
		tcp_reset(end.socket);
		close(end.socket);
		return;
	}
	while (tunnel->connections[id].in_use)
		id++;
	say(tunnel, take_up(tunnel, id, end), KIND_OPEN, target);
	/* Most clients speak first, and have done so already. */
	tunnel->connections[id].may_be_readable = true;
}

struct tunnel_end tunnel_join(struct tunnel *tunnel, uint32_t target)
{
	struct joint *joint = tunnel_has_room(tunnel) ? calloc(1, sizeof *joint) : NULL;
	int ends[2];

	if (!joint ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
		free(joint);
		return (struct tunnel_end){ -1 };
	}
	joint->ends_left = 2;
	tunnel_open(tunnel, (struct tunnel_end){ ends[0], joint, 0 }, target);
	return (struct tunnel_end){ ends[1], joint, 1 };
}

/* Large pipes count against a per-user budget, so only bulk transfers get them. */
static void enlarge_pipes(struct tunnel *tunnel)
{
	const int pipes[] = { tunnel->in, tunnel->out, tunnel->stage[0], tunnel->landing[0] };

	for (size_t i = 0; i < ARRAY_LEN(pipes) && !tunnel->enlarged; i++)
		fcntl(pipes[i], F_SETPIPE_SZ, PIPE_SIZE);
	tunnel->enlarged = true;
}

/* A third of the buffer is left for the kernel's own bookkeeping. */
static size_t socket_room(int socket)
{
	int size = 0, queued = 0;

	getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){ sizeof size });
	ioctl(socket, TIOCOUTQ, &queued);
	size -= size / 3;
	return size > queued ? (size_t)(size - queued) : 0;
}

/* No more than the socket will take, so that nothing has to be copied; but at least `least`. */
static void send_credit(struct tunnel *tunnel, struct connection *connection, size_t least)
{
	size_t room = socket_room(connection->socket);
	size_t size = room > connection->allowed + least ? room - connection->allowed : least;

	if ((size = smaller(size, connection->owed)) < FIRST_WINDOW / 4)
		return;
	say(tunnel, connection, KIND_CREDIT, size);
	connection->allowed += size;
	connection->owed -= size;
}

/* The other end can send nothing until the socket has room again. */
static bool awaits_room(const struct connection *connection)
{
	return connection->in_use && connection->socket >= 0 && !connection->allowed &&
	       connection->owed >= FIRST_WINDOW / 4 && !connection->peer_ended &&
	       !connection->peer_closed;
}

/* For bytes that the socket has taken. A reader that keeps up gets a larger window. */
static void give_credit(struct tunnel *tunnel, struct connection *connection, size_t size)
{
	connection->owed += size;
	if (connection->smooth >= connection->window && connection->window < LARGEST_WINDOW &&
	    tunnel->growth + connection->window <= GROWTH_FOR_ALL) {
		enlarge_pipes(tunnel);
		tunnel->growth += connection->window;
		connection->owed += connection->window;
		connection->window *= 2;
	}
	if (connection->socket >= 0 && connection->owed >= connection->window / 4 &&
	    connection->allowed < connection->window / 4)
		send_credit(tunnel, connection, 0);
}

/*
 * After a write that failed. What its peer sent before is still passed on. The write has taken the
 * news of a reset, so the read that follows would seem to find an end.
 */
static void give_up_writing(struct connection *connection)
{
	connection->was_reset |= errno == ECONNRESET && !connection->joint;
	connection->write_over = true;
	connection->urgent_left = 0;
	bytes_free(&connection->waiting);
}

static void write_waiting(struct tunnel *tunnel, struct connection *connection)
{
	struct bytes *waiting = &connection->waiting;
	size_t urgent = connection->urgent_left;
	ssize_t n = send(connection->socket, waiting->data + waiting->start,
			 urgent > 1 ? urgent - 1
			 : urgent   ? 1
				    : bytes_size(waiting),
			 MSG_DONTWAIT | MSG_NOSIGNAL | (urgent == 1 ? MSG_OOB : 0));

	if (n < 0 && errno != EAGAIN)
		give_up_writing(connection);
	if (n <= 0)
		return;
	waiting->start += (size_t)n;
	connection->urgent_left -= urgent ? (size_t)n : 0;
	if (!bytes_size(waiting))
		bytes_free(waiting);
	give_credit(tunnel, connection, (size_t)n);
}

/* Empties the landing: into the socket, and what that does not take into memory. */
static void deliver(struct tunnel *tunnel, struct connection *connection, size_t size)
{
	struct bytes *waiting = &connection->waiting;

	connection->given += size;
	while (size && !connection->write_over && !bytes_size(waiting)) {
		ssize_t n =
			splice(tunnel->landing[0], NULL, connection->socket, NULL, size, SPLICING);

		if (n < 0 && errno != EAGAIN) {
			give_up_writing(connection);
			close_if_done(tunnel, connection);
		}
		if (n <= 0)
			break;
		size -= (size_t)n;
		connection->smooth += (size_t)n;
		give_credit(tunnel, connection, (size_t)n);
	}
	if (!size)
		return;
	tunnel->broken |=
		read(tunnel->landing[0], bytes_room(waiting, size), size) != (ssize_t)size;
	waiting->end += size;
	connection->smooth = 0;
	if (connection->write_over) {
		bytes_free(waiting);
		give_credit(tunnel, connection, size);
	}
}

/*
 * As read() does. A splice to a socket holds its pipe's lock for long, so that is not the shared
 * one.
 */
static ssize_t take_data(struct tunnel *tunnel, struct connection *connection, size_t size)
{
	ssize_t n = splice(tunnel->in, NULL, tunnel->landing[1], NULL, size, SPLICING);

	if (n > 0)
		deliver(tunnel, connection, (size_t)n);
	return n;
}

/* As in TCP, a second urgent byte makes an ordinary one of a first that is still waiting. */
static void take_urgent(struct connection *connection, char byte)
{
	int family = 0;

	connection->given++;
	if (connection->write_over)
		return;
	*bytes_room(&connection->waiting, 1) = byte;
	connection->waiting.end++;
	getsockopt(connection->socket, SOL_SOCKET, SO_DOMAIN, &family,
		   &(socklen_t){ sizeof family });
	if (connection->joint)
		connection->joint->urgent_at[!connection->side] = connection->given;
	else if (family != AF_UNIX)
		connection->urgent_left = bytes_size(&connection->waiting);
}

static bool accept_open(struct tunnel *tunnel, const struct header *header)
{
	if (!tunnel->dial || tunnel->connections[header->id].in_use)
		return false;

	struct connection *connection =
		take_up(tunnel, header->id, tunnel->dial(tunnel->context, header->size));

	if (connection->socket < 0) {
		connection->write_over = true;
		say(tunnel, connection, KIND_CLOSE, CLOSED_AS_REFUSED);
	}
	return true;
}

/* False if it breaks the rules. */
static bool take_header(struct tunnel *tunnel)
{
	struct header *header = &tunnel->header;

	if (header->id >= TUNNEL_MOST_CONNECTIONS)
		return false;
	if (header->kind == KIND_OPEN)
		return accept_open(tunnel, header);

	struct connection *connection = &tunnel->connections[header->id];

	if (!connection->in_use || connection->peer_closed)
		return false;
	switch (header->kind) {
	case KIND_DATA:
		if (!header->size || header->size > connection->allowed || connection->peer_ended)
			return false;
		connection->allowed -= header->size;
		return true;
	case KIND_URGENT:
		if (!connection->allowed || connection->peer_ended)
			return false;
		connection->allowed--;
		take_urgent(connection, (char)header->size);
		return true;
	case KIND_CREDIT:
		connection->credit += header->size;
		if (connection->credit > FIRST_WINDOW)
			enlarge_pipes(tunnel);
		return connection->credit <= LARGEST_WINDOW;
	case KIND_END:
		connection->peer_ended = true;
		break;
	case KIND_CLOSE:
		connection->peer_closed = true;
		tunnel->losses.refused += header->size == CLOSED_AS_REFUSED;
		/* What the socket has room for came before the reset. */
		if (connection->socket >= 0 && bytes_size(&connection->waiting))
			write_waiting(tunnel, connection);
		break;
	default:
		return false;
	}
	close_if_done(tunnel, connection);
	return true;
}

static void receive(struct tunnel *tunnel)
{
	struct header *header = &tunnel->header;

	for (int frames = 0; frames < FRAMES_IN_A_TURN && !tunnel->broken; frames++) {
		bool in_data = tunnel->header_size == sizeof *header;
		ssize_t n =
			in_data ? take_data(tunnel, &tunnel->connections[header->id], header->size)
				: read(tunnel->in, (char *)header + tunnel->header_size,
				       sizeof *header - tunnel->header_size);

		if (n <= 0) {
			tunnel->broken |= n == 0 || errno != EAGAIN;
			return;
		}
		if (in_data) {
			header->size -= (uint32_t)n;
		} else if ((tunnel->header_size += (size_t)n) < sizeof *header) {
			continue;
		} else if (!take_header(tunnel)) {
			tunnel->broken = true;
		}
		if (header->kind != KIND_DATA || !header->size)
			tunnel->header_size = 0;
	}
}

static bool may_send(const struct tunnel *tunnel, const struct connection *connection)
{
	return connection->in_use && connection->socket >= 0 && connection->credit &&
	       !connection->read_all && !connection->peer_closed && !tunnel->unheard;
}

/* How many bytes come before a joint's urgent one, if it has one ahead. */
static size_t before_urgent(const struct connection *connection)
{
	uint64_t at = connection->joint ? connection->joint->urgent_at[connection->side] : 0;

	return at > connection->taken ? at - connection->taken - 1 : SIZE_MAX;
}

static bool send_urgent(struct tunnel *tunnel, struct connection *connection)
{
	uint8_t byte;

	if (!(connection->joint ? !before_urgent(connection)
				: tcp_is_at_urgent_byte(connection->socket)) ||
	    read(connection->socket, &byte, 1) != 1)
		return false;
	say(tunnel, connection, KIND_URGENT, byte);
	connection->credit--;
	connection->taken++;
	return true;
}

/*
 * `error` is of the read that found it, or 0. A Unix socket has one if its peer left bytes unread.
 */
static void send_end(struct tunnel *tunnel, struct connection *connection, int error)
{
	const struct joint *joint = connection->joint;

	connection->read_all = true;
	if (joint ? joint->is_cut[connection->side] : error || connection->was_reset)
		connection->write_over = true;
	else
		say(tunnel, connection, KIND_END, 0);
	close_if_done(tunnel, connection);
}

/* The stage tells how much there is, which the header must say first. */
static void send_from(struct tunnel *tunnel, struct connection *connection)
{
	size_t most = smaller(smaller(connection->credit, PIPE_SIZE), before_urgent(connection));
	ssize_t n = splice(connection->socket, NULL, tunnel->stage[1], NULL, most, SPLICING);
	int error = n < 0 ? errno : 0;

	/* The kernel tells of it only once, and an urgent byte may have to go first. */
	connection->was_reset |= error == ECONNRESET && !connection->joint;
	if (n > 0) {
		say(tunnel, connection, KIND_DATA, (size_t)n);
		connection->credit -= (size_t)n;
		connection->taken += (size_t)n;
		tunnel->ahead = bytes_size(&tunnel->queue);
		tunnel->staged = (size_t)n;
	} else if (!send_urgent(tunnel, connection) && most && error != EAGAIN) {
		send_end(tunnel, connection, error);
	}
}

/* In turn, so that a fast connection cannot keep the pipe to itself. */
static void send_all(struct tunnel *tunnel)
{
	for (size_t left = tunnel->top;
	     left-- && tunnel->top && (!tunnel->staged || flush(tunnel));) {
		struct connection *connection = &tunnel->connections[tunnel->turn++ % tunnel->top];
		bool readable = connection->may_be_readable;

		connection->may_be_readable = false;
		if (readable && may_send(tunnel, connection))
			send_from(tunnel, connection);
	}
	flush(tunnel);
}

/* The other end has gone, and the rest of its stream is being delivered. */
static bool awaits_close(const struct connection *connection)
{
	return connection->in_use && connection->socket >= 0 && connection->peer_closed &&
	       !connection->read_all;
}

static void lose_other_end(struct tunnel *tunnel)
{
	stop_sending(tunnel);
	fd_drop(&tunnel->in);
	for (size_t id = 0; id < tunnel->top; id++) {
		struct connection *connection = &tunnel->connections[id];

		if (!connection->in_use)
			continue;
		tunnel->losses.cut += connection->socket >= 0 && !connection->peer_ended;
		connection->peer_closed = true;
		close_if_done(tunnel, connection);
	}
}

void tunnel_watch(struct tunnel *tunnel, struct arena *arena, poll_list *watched)
{
	bool clogged = tunnel->staged || bytes_size(&tunnel->queue);

	tunnel->watched_at = watched->n + 1;
	*PUSH(arena, *watched) = (struct pollfd){ tunnel->in, POLLIN, 0 };
	*PUSH(arena, *watched) = (struct pollfd){ tunnel->out, clogged ? POLLOUT : 0, 0 };
	for (size_t id = 0; id < tunnel->top; id++) {
		struct connection *connection = &tunnel->connections[id];
		int events =
			((may_send(tunnel, connection) && !tunnel->staged) ||
					 awaits_close(connection)
				 ? POLLIN
				 : 0) |
			(bytes_size(&connection->waiting) || awaits_room(connection) ? POLLOUT : 0);

		connection->watched_at = events ? watched->n + 1 : 0;
		if (events)
			*PUSH(arena, *watched) =
				(struct pollfd){ connection->socket, (short)events, 0 };
	}
}

bool tunnel_advance(struct tunnel *tunnel, const struct pollfd *watched)
{
	const struct pollfd *own = tunnel->watched_at ? watched + tunnel->watched_at - 1 : NULL;

	for (size_t id = 0; id < tunnel->top; id++) {
		struct connection *connection = &tunnel->connections[id];
		int events =
			connection->watched_at ? watched[connection->watched_at - 1].revents : 0;

		connection->watched_at = 0;
		connection->may_be_readable |= (events & ~POLLOUT) != 0;
		if (events & ~POLLIN && bytes_size(&connection->waiting)) {
			write_waiting(tunnel, connection);
			close_if_done(tunnel, connection);
		} else if (events & ~POLLIN && awaits_room(connection)) {
			send_credit(tunnel, connection, FIRST_WINDOW);
		} else if (events && awaits_close(connection)) {
			close_if_done(tunnel, connection);
		}
	}
	if (own && own[0].revents)
		receive(tunnel);
	if (own && own[1].revents & POLLERR)
		stop_sending(tunnel);
	send_all(tunnel);
	if (tunnel->broken && tunnel->in >= 0)
		lose_other_end(tunnel);
	tunnel->watched_at = 0;
	return !tunnel->broken;
}
