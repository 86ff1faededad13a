/* HTTP/1.0 over the engine's socket: one request a connection, and the reply ends with it. */
#pragma once

#include "model/problem.h"

typedef bool part_reader(void *context, const char *part);

enum http_wait { HTTP_WAIT_AS_PLANNED, HTTP_WAIT_LONGER, HTTP_WAIT_NO_MORE };

struct http_request {
	const char *method, *path;
	const char *body;
	const char *header; /* one more line, with its CRLF */
	int64_t timeout;    /* for the whole reply, or with `on_part` for each part of it */
	/* Gets a reply as it comes, of which only the start and the end are kept. False ends it. */
	part_reader *on_part;
	void *context;
	/* Asked now and then while no reply comes. May be NULL. */
	enum http_wait (*on_silence)(const struct http_request *request, int64_t waited);
};

struct http_reply {
	const char *head;
	char *body;
	size_t size;
};

enum { HTTP_BAD_REQUEST = 400, HTTP_NOT_FOUND = 404, HTTP_CONFLICT = 409, HTTP_SERVER_ERROR = 500 };

static inline bool http_succeeded(int status)
{
	return status / 100 == 2;
}

/* The status, or -errno: EBADMSG if the answer is not HTTP, ECANCELED if `on_part` said so. */
MUST_USE int http_exchange(struct arena *arena, int fd, const struct http_request *request,
			   struct http_reply *reply);
