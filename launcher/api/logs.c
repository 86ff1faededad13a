/*
 * A container's logs. docker-py asks for them, waits for the container's end, and reads only then.
 * So a second process takes all as it comes, and the worker holds what the client has yet to read.
 */
#include "launcher/api/handlers.h"
#include "launcher/api/outflow.h"
#include "launcher/base/side.h"
#include "launcher/requests/log_pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define BACKLOG_ROOM (64 * MIB)
#define LARGEST_MESSAGE (32 * KIB)

/* Between the two processes. Each message is a byte for its kind, and a piece. */
static int messages[2];

static struct {
	char *data;
	size_t start, end;
} backlog;

static void send_piece(enum logs_kind kind, const char *data, size_t size)
{
	for (size_t part; size; data += part, size -= part) {
		part = size < LARGEST_MESSAGE ? size : LARGEST_MESSAGE;

		const struct iovec parts[] = { { &(char){ (char)kind }, 1 },
					       { (char *)data, part } };

		while (writev(messages[1], parts, ARRAY_LEN(parts)) < 0)
			if (errno != EINTR)
				_exit(1);
	}
}

/* As in Docker, each line has a frame. A client that falls too far behind gets a cut stream. */
static void hold(const struct answer *answer, enum logs_kind kind, const char *data, size_t size)
{
	/* No client may miss the notice of a loss. */
	const int index = kind == LOGS_NOTICE ? !answer->hides[1] : kind == LOGS_STDERR;
	const size_t head = answer->is_framed ? FRAME_HEAD : 0;

	for (size_t line; size && !answer->hides[index]; data += line, size -= line) {
		const char *end = memchr(data, '\n', size);

		line = end ? (size_t)(end + 1 - data) : size;
		if (backlog.end + head + line > BACKLOG_ROOM) {
			if (backlog.start < BACKLOG_ROOM / 4)
				_exit(1);
			memmove(backlog.data, backlog.data + backlog.start,
				backlog.end -= backlog.start);
			backlog.start = 0;
		}
		if (head)
			outflow_frame(backlog.data + backlog.end, STDOUT_FILENO + index, line);
		memcpy(backlog.data + backlog.end + head, data, line);
		backlog.end += head + line;
	}
}

static void pass_backlog(void)
{
	const ssize_t size =
		write(STDOUT_FILENO, backlog.data + backlog.start, backlog.end - backlog.start);

	if (size < 0 && errno != EAGAIN && errno != EINTR)
		_exit(1);
	backlog.start += size > 0 ? (size_t)size : 0;
	if (backlog.start < backlog.end)
		return;
	if (backlog.end > MIB)
		madvise(backlog.data, BACKLOG_ROOM, MADV_DONTNEED);
	backlog.start = backlog.end = 0;
}

/* `errors` is the other process's stderr. */
static void pass_all(const struct answer *answer, int errors)
{
	static char piece[1 + LARGEST_MESSAGE];

	fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
	while (messages[0] >= 0 || errors >= 0 || backlog.end) {
		struct pollfd watched[] = { { messages[0], POLLIN },
					    { errors, POLLIN },
					    { backlog.end ? STDOUT_FILENO : -1, POLLOUT } };
		ssize_t size;

		poll(watched, ARRAY_LEN(watched), -1);
		if (watched[2].revents)
			pass_backlog();
		if (watched[0].revents && (size = read(messages[0], piece, sizeof piece)) > 0)
			hold(answer, (enum logs_kind)piece[0], piece + 1, (size_t)size - 1);
		else if (watched[0].revents)
			fd_drop(&messages[0]);
		else if (watched[1].revents && (size = read(errors, piece, sizeof piece)) > 0)
			hold(answer, LOGS_STDERR, piece, (size_t)size);
		else if (watched[1].revents)
			fd_drop(&errors);
	}
}

static struct log_options options_of(const struct api_call *call, const struct container *container)
{
	const char *tail = call_text(call, "tail");

	return (struct log_options){ call_flag(call, "follow") &&
					     container->state != CONTAINER_CREATED,
				     call_flag(call, "timestamps"),
				     text_made_of(tail, DIGITS) ? tail : NULL,
				     call_moment(call, "since"),
				     call_moment(call, "until"),
				     .is_lossless = true };
}

void api_logs(const struct api_call *call)
{
	const struct container *container = api_container_named(call->name);
	const struct answer answer = api_answer_of_streams(call, ANSWER_STREAM, container);
	const struct log_options options = options_of(call, container);
	bool is_side;
	int errors[2];

	if (answer.hides[0] && answer.hides[1])
		die(ERROR_BAD_USAGE, "Bad parameters: you must choose at least one stream, with "
				     "stdout=1 or stderr=1");
	backlog.data = mmap(NULL, BACKLOG_ROOM, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (backlog.data == MAP_FAILED || pipe2(errors, O_CLOEXEC) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, messages) < 0)
		die(ERROR_BUSY, "cannot hold the logs: %s; try again later", strerror(errno));
	answer_begin(
		(struct answer){ answer.status, answer.manner, answer.type, .signal = SIGTERM });

	struct side *side = side_start(&is_side);

	fds_close(&(struct fds){ { messages[!is_side], errors[!is_side] }, 2 });
	if (is_side) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(errors[1], STDERR_FILENO);
		log_sink = send_piece;
		api_print_logs(container, options);
		_exit(0);
	}
	pass_all(&answer, errors[0]);
	if (!side_await(side))
		_exit(1);
}
