#include "launcher/streams/relay.h"

#include "ipc/builtin.h"
#include "launcher/streams/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define BUFFER_SIZE (256 * KIB)
#define DEFAULT_PIPE_SIZE (64 * KIB)
#define LARGE_PIPE_SIZE MIB

struct stream {
	int from, to; /* `from` is -1 once it has ended */
	bool splices, to_socket, enlarged, waits_to_write;
	uint64_t allowance; /* how much more to take */
	size_t start, end;  /* what is in the buffer */
	const struct output_tap *tap;
};

enum { STDOUT_STREAM, STDERR_STREAM, STDIN_STREAM, STREAM_COUNT };

int relay_outputs[2] = { STDOUT_FILENO, STDERR_FILENO };
static struct stream streams[STREAM_COUNT];
static char buffers[STREAM_COUNT][BUFFER_SIZE];
static struct fds held;
static bool on_pty;
static int output_error;

static mode_t type_of(int fd)
{
	struct stat st;

	return fstat(fd, &st) < 0 ? 0 : st.st_mode & S_IFMT;
}

static void open_stream(int index, int from, int to, const struct output_tap *tap)
{
	mode_t ours = type_of(index == STDIN_STREAM ? from : to);
	/* Never into a file: splice does not share an offset safely with other writers. */
	bool splices = ours == S_IFIFO ||
		       (index == STDIN_STREAM ? ours == S_IFREG : ours == S_IFCHR && !isatty(to));

	streams[index] = (struct stream){ from,
					  to,
					  splices && !on_pty && !(tap && tap->see),
					  type_of(to) == S_IFSOCK,
					  .allowance = UINT64_MAX,
					  .tap = tap };
}

void relay_begin(const struct fds *fds, uint32_t flags, const struct output_tap *tap)
{
	held = *fds;
	on_pty = flags & COMMAND_TTY;
	for (size_t i = 0; i < held.n; i++)
		fcntl(held.v[i], F_SETFL, O_NONBLOCK);
	streams[STDERR_STREAM].from = streams[STDIN_STREAM].from = -1;
	open_stream(STDOUT_STREAM, held.v[1], relay_outputs[0], tap);
	if (!(flags & (COMMAND_TTY | COMMAND_MERGE)))
		open_stream(STDERR_STREAM, held.v[2], relay_outputs[1], NULL);
	if (flags & COMMAND_STDIN)
		open_stream(STDIN_STREAM, STDIN_FILENO, held.v[held.n - 1], NULL);
	signals_pass_to(held.v[0], on_pty ? held.v[1] : -1);
	if (on_pty && (flags & COMMAND_STDIN))
		terminal_make_raw();
	if (tap && tap->begun)
		tap->begun();
}

static void tell_guest(uint8_t byte)
{
	if (write(held.v[0], &byte, 1) < 0)
		return; /* the command has ended already */
}

/* With `error` 0, the source has ended. Otherwise our own side will take no more. */
static void close_stream(int index, int error)
{
	struct stream *stream = &streams[index];

	if (index == STDIN_STREAM && on_pty) {
		/* A terminal has no end but this character: once to end a line, and once more. */
		if (!error && write(stream->to, "\4\4", 2) < 0)
			stream->to = -1;
	} else if (index == STDIN_STREAM) {
		close(held.v[--held.n]);
	} else if (error) {
		/* With both our end and the guest's closed, the command gets its SIGPIPE. */
		tell_guest(on_pty ? SIGHUP : (uint8_t)(SIGNALS_CLOSE_OUTPUT + index));
		if (!on_pty)
			fd_drop(&held.v[1 + index]);
		if (error != EPIPE && error != ECONNRESET)
			output_error = error;
	}
	stream->from = -1;
}

/* Large pipes count against a per-user budget, so only bulk transfers get one. */
static void note_moved(struct stream *stream, size_t size)
{
	stream->allowance -= size;
	if (size >= DEFAULT_PIPE_SIZE / 2 && !stream->enlarged) {
		stream->enlarged = true;
		fcntl(stream->from, F_SETPIPE_SZ, LARGE_PIPE_SIZE);
		fcntl(stream->to, F_SETPIPE_SZ, LARGE_PIPE_SIZE);
	}
}

static size_t portion(const struct stream *stream, size_t most)
{
	return stream->allowance < most ? stream->allowance : most;
}

static void pump_by_splice(int index)
{
	struct stream *stream = &streams[index];
	ssize_t n = splice(stream->from, NULL, stream->to, NULL, portion(stream, LARGE_PIPE_SIZE),
			   SPLICE_F_NONBLOCK);

	/* The side that we waited for was ready, so it is the other that is not. */
	stream->waits_to_write = n < 0 && errno == EAGAIN && !stream->waits_to_write;
	if (n > 0)
		note_moved(stream, (size_t)n);
	else if (n < 0 && errno == EINVAL)
		stream->splices = false;
	else if (n == 0 || (errno != EAGAIN && errno != EINTR))
		close_stream(index, n ? errno : 0);
}

static ssize_t deliver(const struct stream *stream, const char *data, size_t size)
{
	if (stream->tap && stream->tap->instead)
		return (ssize_t)size;
	return stream->to_socket ? send(stream->to, data, size, MSG_DONTWAIT)
				 : write(stream->to, data, size);
}

static void pump_by_copy(int index)
{
	struct stream *stream = &streams[index];
	ssize_t n;

	if (!stream->waits_to_write) {
		if ((n = read(stream->from, buffers[index], portion(stream, BUFFER_SIZE))) <= 0) {
			if (n == 0 || (errno != EAGAIN && errno != EINTR))
				close_stream(index, 0);
			return;
		}
		stream->start = 0;
		stream->end = (size_t)n;
		note_moved(stream, stream->end);
		if (stream->tap && stream->tap->see)
			stream->tap->see(buffers[index], stream->end);
	}
	if ((n = deliver(stream, buffers[index] + stream->start, stream->end - stream->start)) > 0)
		stream->start += (size_t)n;
	stream->waits_to_write = stream->start < stream->end;
	if (n < 0 && errno != EAGAIN && errno != EINTR)
		close_stream(index, errno);
}

static bool active(const struct stream *stream)
{
	return stream->from >= 0 && (stream->allowance || stream->waits_to_write);
}

/* One round. Returns whether `other` is readable. */
static bool pump_all(int other, int64_t deadline)
{
	struct pollfd watched[STREAM_COUNT + 1] = { [STREAM_COUNT] = { other, POLLIN, 0 } };

	for (int i = 0; i < STREAM_COUNT; i++) {
		const struct stream *stream = &streams[i];

		watched[i] = stream->waits_to_write ? (struct pollfd){ stream->to, POLLOUT, 0 }
						    : (struct pollfd){ stream->from, POLLIN, 0 };
		if (!active(stream))
			watched[i].fd = -1;
	}
	if (poll(watched, ARRAY_LEN(watched), clock_left(deadline)) <= 0)
		return false;
	for (int i = 0; i < STREAM_COUNT; i++)
		if (watched[i].revents)
			(streams[i].splices ? pump_by_splice : pump_by_copy)(i);
	return watched[STREAM_COUNT].revents;
}

bool relay_until_readable(int broker, int64_t deadline)
{
	while (clock_now() < deadline)
		if (pump_all(broker, deadline))
			return true;
	return false;
}

/* A background job may hold the other end for ever, so this stops where nothing is waiting. */
static bool has_more(struct stream *stream)
{
	if (active(stream) && !stream->waits_to_write && fd_wait(stream->from, POLLIN, 0) < 0)
		stream->allowance = 0;
	return active(stream);
}

int relay_end(void)
{
	int64_t deadline = NEVER;

	streams[STDIN_STREAM].from = -1;
	for (int i = STDOUT_STREAM; i <= STDERR_STREAM; i++) {
		int waiting = (int)MIB; /* a pty does not count what is still on its way */

		if (!on_pty && ioctl(streams[i].from, FIONREAD, &waiting) < 0)
			waiting = 0;
		streams[i].allowance = (uint64_t)waiting;
	}
	while (has_more(&streams[STDOUT_STREAM]) + has_more(&streams[STDERR_STREAM]) > 0 &&
	       clock_now() < deadline) {
		/* A slow reader is waited for, unless we have been told to end. */
		if (ending_signal && deadline == NEVER)
			deadline = clock_after(SECOND);
		pump_all(-1, number_min(deadline, clock_after(SECOND)));
	}
	terminal_restore();
	signals_pass_to(-1, -1);
	fds_close(&held);
	return output_error;
}
