#include "launcher/api/outflow.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#define ERROR_STREAM 3
#define READING_TIME (5 * SECOND)
#define LEAVING_TIME (2 * SECOND)
#define CUT_WORDS "the stream was cut before its end [output-failed]"

size_t outflow_frame(char *buffer, int stream, size_t size)
{
	const uint32_t head[] = { htole32((uint32_t)stream), htobe32((uint32_t)size) };

	memcpy(buffer, head, sizeof head);
	return FRAME_HEAD + size;
}

/* 0 if there is nothing to pass on. */
static size_t read_piece(struct outflow *outflow, int index, char *buffer, size_t room)
{
	const size_t head = outflow->answer.is_framed ? FRAME_HEAD : 0;
	const ssize_t n = read(outflow->pipes[index], buffer + head, room - head);

	if (n == 0 || (n < 0 && errno != EINTR))
		fd_drop(&outflow->pipes[index]);
	if (n <= 0 || outflow->answer.hides[index])
		return 0;
	/* Large pipes count against a budget for each user, so only bulk gets one. */
	if ((size_t)n == 64 * KIB)
		fcntl(outflow->pipes[index], F_SETPIPE_SZ, MIB);
	return head ? outflow_frame(buffer, STDOUT_FILENO + index, (size_t)n) : (size_t)n;
}

static bool has_ended_well(struct outflow *outflow)
{
	int status = 0;
	const bool has_ended = waitpid(outflow->worker, &status, 0) > 0;

	outflow->worker = 0;
	return has_ended && !status;
}

ssize_t outflow_take(struct outflow *outflow, char *buffer, size_t room)
{
	const int64_t ends_at = outflow->answer.ends_at;
	/* After a takeover, a client that sends no more has only ended its input. */
	const short gone = outflow->answer.manner == ANSWER_TAKEOVER ? 0 : POLLRDHUP;
	static int turn;

	while (outflow->pipes[0] >= 0 || outflow->pipes[1] >= 0) {
		struct pollfd watched[] = { { outflow->pipes[0], POLLIN },
					    { outflow->pipes[1], POLLIN },
					    { outflow->client, gone } };

		if (poll(watched, ARRAY_LEN(watched),
			 ends_at ? clock_left(clock_after(ends_at - clock_wall())) : -1) == 0)
			return OUTFLOW_WHOLE;
		if (!watched[0].revents && !watched[1].revents && watched[2].revents)
			return OUTFLOW_CUT;
		turn = watched[0].revents && watched[1].revents ? !turn : !watched[0].revents;

		const size_t size =
			watched[turn].revents ? read_piece(outflow, turn, buffer, room) : 0;

		if (size)
			return (ssize_t)size;
	}
	return has_ended_well(outflow) ? OUTFLOW_WHOLE : OUTFLOW_CUT;
}

/* As in Docker, a command goes on without its client. So its output must still be read. */
void outflow_end(struct outflow *outflow)
{
	char unheard[16 * KIB];

	outflow->client = -1;
	if (outflow->worker && outflow->answer.signal)
		kill(outflow->worker, (int)outflow->answer.signal);
	else
		while (outflow->worker && outflow_take(outflow, unheard, sizeof unheard) > 0)
			continue;
	fd_drop(&outflow->pipes[0]);
	fd_drop(&outflow->pipes[1]);
	outflow->worker = 0;
}

bool client_write(int client, const char *data, size_t size)
{
	struct iovec parts[] = { { (char *)data, size }, { 0 } };

	return socket_send(client, parts, NULL, NEVER) == 0;
}

void client_take_leave(int client)
{
	const int64_t deadline = clock_after(LEAVING_TIME);
	char unread[16 * KIB];

	shutdown(client, SHUT_WR);
	while (clock_now() < deadline && fd_wait(client, POLLIN, deadline) == 0 &&
	       read(client, unread, sizeof unread) > 0)
		continue;
}

/* docker-py loses whatever it receives together with the head. */
static void await_reading(int client)
{
	const int64_t deadline = clock_after(READING_TIME);
	int unread;

	for (long pause = 20000;
	     ioctl(client, TIOCOUTQ, &unread) == 0 && unread && clock_now() < deadline;
	     pause = number_min(2 * pause, 5000000))
		nanosleep(&(struct timespec){ 0, pause }, NULL);
}

void outflow_take_over(struct outflow *outflow, const char *head)
{
	static char buffer[OUTFLOW_ROOM];
	const int client = outflow->client;
	ssize_t size = 0;

	client_write(client, head, strlen(head));
	await_reading(client);
	while (size >= 0 && client_write(client, buffer, (size_t)size))
		size = outflow_take(outflow, buffer, sizeof buffer);
	/* A Unix socket has no reset, but Docker's frames have a kind for an error. */
	if (size == OUTFLOW_CUT && outflow->answer.is_framed) {
		memcpy(buffer + FRAME_HEAD, CUT_WORDS, sizeof CUT_WORDS);
		client_write(client, buffer,
			     outflow_frame(buffer, ERROR_STREAM, strlen(CUT_WORDS)));
	}
	client_take_leave(client);
	outflow_end(outflow);
}
