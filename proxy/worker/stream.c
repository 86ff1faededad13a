/* For a connection's thread. The socket is the connection's to close. */
#include "proxy/worker/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>

/* After a call that moved nothing. TLS may have to write in order to read, and the other way. */
static enum flow explain(struct stream *stream, ssize_t result, short event)
{
	int error = stream->tls ? SSL_get_error(stream->tls, (int)result) : 0;

	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
	else if (stream->tls || result == 0 || errno != EAGAIN) {
		stream->is_bare_end |=
			ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
		/* A write takes the news of a reset, which no later read would then get. */
		if (event == POLLOUT)
			stream->failed |= errno == ECONNRESET;
		else if (!stream->is_bare_end)
			stream->failed |= stream->tls ? error != SSL_ERROR_ZERO_RETURN : result < 0;
		ERR_clear_error();
		return FLOW_ENDED;
	}
	stream->wants = (short)(stream->wants | event);
	return FLOW_BLOCKED;
}

enum flow stream_fill(struct stream *stream)
{
	memmove(stream->data, stream->data + stream->start, stream->end - stream->start);
	stream->end -= stream->start;
	stream->start = 0;

	char *room = stream->data + stream->end;
	size_t size = sizeof stream->data - stream->end;
	ssize_t n =
		stream->tls ? SSL_read(stream->tls, room, (int)size) : read(stream->fd, room, size);

	if (n <= 0)
		return explain(stream, n, POLLIN);
	stream->end += (size_t)n;
	if (stream->received)
		*stream->received += (uint64_t)n;
	return FLOW_MOVED;
}

enum flow stream_write(struct stream *stream, const struct wire *out, size_t *done)
{
	const uint8_t *data = out->data + *done;
	size_t size = out->at - *done;
	ssize_t n = stream->tls ? SSL_write(stream->tls, data, (int)size)
				: write(stream->fd, data, size);

	if (n <= 0)
		return explain(stream, n, POLLOUT);
	*done += (size_t)n;
	if (stream->sent)
		*stream->sent += (uint64_t)n;
	return FLOW_MOVED;
}

void stream_send(struct stream *stream, const struct wire *out, int64_t deadline)
{
	for (size_t done = 0; done < out->at;) {
		stream->wants = 0;

		enum flow flow = stream_write(stream, out, &done);

		if (flow == FLOW_ENDED ||
		    (flow == FLOW_BLOCKED && fd_wait(stream->fd, stream->wants, deadline) < 0))
			return;
	}
}

void stream_say_end(struct stream *stream)
{
	int64_t deadline = clock_after(MINUTE);

	while (stream->tls && !stream->failed && SSL_shutdown(stream->tls) < 0 &&
	       SSL_want_write(stream->tls) && ERR_peek_error() == 0 && errno == EAGAIN &&
	       fd_wait(stream->fd, POLLOUT, deadline) == 0)
		continue;
	ERR_clear_error();
}
