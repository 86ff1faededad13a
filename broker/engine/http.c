/*
 * The smallest HTTP client that the engine accepts, for engine.c. HTTP/1.0 spares us chunks and
 * reuse. A reply is bounded in size and time.
 */
#include "broker/engine/http.h"

#include "common/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#define MAX_REPLY (16 * MIB)
#define LONGEST_STREAM (2 * HOUR)
#define LONG_SILENCE (3 * SECOND)
#define END_OF_HEAD "\r\n\r\n"

static int send_request(struct arena *arena, int fd, const struct http_request *request,
			int64_t deadline)
{
	const char *body = request->body ? request->body : "";
	char *head = arena_format(arena,
				  "%s %s HTTP/1.0\r\nHost: docker\r\nContent-Type: "
				  "application/json\r\nContent-Length: %zu\r\n%s\r\n",
				  request->method, request->path, strlen(body),
				  request->header ? request->header : "");

	return socket_send(
		fd, (struct iovec[2]){ { head, strlen(head) }, { (char *)body, strlen(body) } },
		NULL, deadline);
}

static int await_part(int fd, const struct http_request *request, int64_t *deadline)
{
	for (const int64_t began = clock_now(); clock_now() < *deadline;) {
		int r = fd_wait(fd, POLLIN, number_min(*deadline, clock_after(LONG_SILENCE)));

		if (r != -ETIMEDOUT)
			return r;

		const enum http_wait verdict =
			request->on_silence ? request->on_silence(request, clock_now() - began)
					    : HTTP_WAIT_AS_PLANNED;

		if (verdict == HTTP_WAIT_NO_MORE)
			return fd_wait(fd, POLLIN, 0);
		if (verdict == HTTP_WAIT_LONGER && *deadline < clock_after(2 * LONG_SILENCE))
			*deadline = clock_after(2 * LONG_SILENCE);
	}
	return -ETIMEDOUT;
}

static int receive_all(int fd, const struct http_request *request, struct wire *all,
		       int64_t deadline)
{
	for (int64_t last_deadline = clock_after(LONGEST_STREAM); all->at <= MAX_REPLY;) {
		char part[4 * KIB];
		int r = await_part(fd, request, &deadline);
		ssize_t n = r < 0 ? 0 : read(fd, part, sizeof part - 1);

		if (n <= 0)
			return n < 0 ? -errno : r;
		part[n] = 0;
		if (request->on_part && !request->on_part(request->context, part))
			return -ECANCELED;
		if (request->on_part)
			deadline = number_min(clock_after(request->timeout), last_deadline);
		if (request->on_part && all->at > MIB)
			all->at = sizeof part;
		wire_append(all, part, (size_t)n);
	}
	return -EMSGSIZE;
}

int http_exchange(struct arena *arena, int fd, const struct http_request *request,
		  struct http_reply *reply)
{
	struct wire all = wire_writer(arena, 4 * KIB);
	int64_t deadline = clock_after(request->timeout);
	int r = send_request(arena, fd, request, deadline);

	if (r < 0 || (r = receive_all(fd, request, &all, deadline)) < 0 || !all.at)
		return r < 0 ? r : -ECONNRESET;

	const uint8_t *end = memmem(all.data, all.at, END_OF_HEAD, strlen(END_OF_HEAD));
	size_t size = end ? (size_t)(end - all.data) + strlen(END_OF_HEAD) : 0;

	*reply = (struct http_reply){ arena_copy(arena, all.data, size),
				      arena_copy(arena, all.data + size, all.at - size),
				      all.at - size };
	if (!text_after(reply->head, "HTTP/1.0 ") && !text_after(reply->head, "HTTP/1.1 "))
		return -EBADMSG;

	long status = strtol(reply->head + strlen("HTTP/1.0 "), NULL, 10);

	return status < 200 || status > 599 ? -EBADMSG : (int)status;
}
