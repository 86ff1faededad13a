/*
 * Reaching the engine. The engine is trusted, but it may be down, hang, or be another program, so
 * each call has a deadline.
 */
#include "broker/engine/engine.h"

#include "broker/host/host.h"
#include "common/socket.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define OLDEST_API 41 /* Docker 20.10 */
#define NEWEST_API 44 /* the oldest that Docker 29.0 takes */

#define PING_TIMEOUT (3 * SECOND)
#define LONGEST_BUSY (5 * MINUTE)
#define VERSION_HEADER "\nApi-Version: 1."

static atomic_int known_version; /* 0 until the engine has answered, and after it has failed to */
atomic_uint engine_removals;
_Thread_local struct engine_waiter engine_waiter;

static bool explain_silence(int error, struct problem *problem)
{
	if (*host.engine_misfit)
		return problem_fail(problem, ERROR_ENGINE_UNSUPPORTED, UNSUPPORTED_ENGINE,
				    host.engine_misfit);
	return problem_fail(
		problem, ERROR_ENGINE_UNAVAILABLE,
		"the Docker engine at %s does not answer (%s); ask the administrator to %s",
		host.engine_socket, strerror(error),
		error == EACCES	     ? "let the socket's group use it, and to restart the broker"
		: error == ETIMEDOUT ? "find out what holds it up, if a second try fails too"
				     : "start it");
}

/* The status, or 0 with `problem` set. */
static int exchange(struct arena *arena, const struct http_request *request,
		    struct http_reply *reply, struct problem *problem)
{
	OWNED_FD int fd = socket_connect(host.engine_socket, clock_after(PING_TIMEOUT));
	int r = fd < 0 ? fd : http_exchange(arena, fd, request, reply);

	if (r == -EBADMSG || r == -EMSGSIZE)
		return problem_fail(
			problem, ERROR_ENGINE_ERROR,
			"what answers at %s is not a Docker engine; tell the administrator",
			host.engine_socket);
	if (r < 0 && r != -ECANCELED)
		explain_silence(-r, problem);
	return r < 0 ? 0 : r;
}

/*
 * Every answer says what the engine is, so an upgrade of it needs nothing from us. 0 if it will not
 * do.
 */
static int version_in(const struct http_reply *reply, struct problem *problem)
{
	if (strcasestr(reply->head, "\nLibpod-Api-Version:"))
		return problem_fail(problem, ERROR_ENGINE_UNSUPPORTED, UNSUPPORTED_ENGINE,
				    ENGINE_IS_PODMAN);

	const char *newest = strcasestr(reply->head, VERSION_HEADER);
	long minor = newest ? strtol(newest + strlen(VERSION_HEADER), NULL, 10) : 0;

	if (minor < OLDEST_API)
		return problem_fail(problem, ERROR_ENGINE_UNSUPPORTED,
				    "the engine speaks no API version from 1.%d on; Gangway needs "
				    "Docker 20.10 or later",
				    OLDEST_API);
	return (int)number_min(minor, NEWEST_API);
}

/* Returns the version, or 0. */
static int ping(struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct http_request request = { "GET", "/_ping", .timeout = PING_TIMEOUT };
	struct http_reply reply;

	return exchange(&arena, &request, &reply, problem) ? version_in(&reply, problem) : 0;
}

int engine_api_version(void)
{
	return known_version;
}

/*
 * An engine that answers a ping is only busy: while it deletes an image, it opens no other. One
 * that does not has hung. A POST is waited for even then, since the engine may still carry it out.
 */
static enum http_wait on_silence(const struct http_request *request, int64_t waited)
{
	const bool is_post = streq(request->method, "POST");
	const bool has_waiter = engine_waiter.tell && !request->on_part;
	const char *why = engine_removals	      ? "the engine is deleting an image's files"
			  : waited > ENGINE_QUICK / 2 ? "the engine is busy"
						      : NULL;

	if (is_post && !has_waiter)
		return HTTP_WAIT_AS_PLANNED;
	if (!ping(&(struct problem){ 0 }))
		return is_post ? HTTP_WAIT_AS_PLANNED : HTTP_WAIT_NO_MORE;
	return has_waiter && waited < LONGEST_BUSY &&
			       (!why || engine_waiter.tell(engine_waiter.context, why))
		       ? HTTP_WAIT_LONGER
		       : HTTP_WAIT_AS_PLANNED;
}

static int call_in(struct arena *arena, int version, struct http_request request,
		   struct http_reply *reply, struct problem *problem)
{
	request.path = arena_format(arena, "/v1.%d%s", version, request.path);
	request.on_silence = on_silence;

	int status = version ? exchange(arena, &request, reply, problem) : 0;

	known_version = status ? version_in(reply, &(struct problem){ 0 }) : 0;
	return status;
}

bool engine_says_disk_is_full(const char *message, struct problem *problem)
{
	if (!strcasestr(message, "no space left on device"))
		return false;
	problem_set(problem, ERROR_ENGINE_UNAVAILABLE,
		    "the engine's disk is full; remove images of your own with 'gangway rmi', or "
		    "ask the administrator to make room where 'gangway doctor' says");
	return true;
}

static void explain_status(int status, const struct http_reply *reply, struct problem *problem)
{
	OWNED_JSON json *answer = json_parse(reply->body, reply->size);
	const char *message = json_member_text(answer, "message");

	if (!engine_says_disk_is_full(message, problem))
		problem_set(problem,
			    strstr(message, "CDI") ? ERROR_DEVICE_UNAVAILABLE : ERROR_ENGINE_ERROR,
			    "the engine answered %d: %.600s; tell the administrator if that is not "
			    "your doing",
			    status, message);
}

static int call(struct arena *arena, struct http_request request, struct http_reply *reply,
		struct problem *problem)
{
	int version = known_version;

	if (!version)
		version = ping(problem);

	int status = call_in(arena, version, request, reply, problem);

	/* The engine may have been replaced by one that does not take the version which we knew. */
	if (status == HTTP_BAD_REQUEST) {
		int current = ping(problem);

		if (current != version)
			status = call_in(arena, current, request, reply, problem);
	}
	if (status && !http_succeeded(status))
		explain_status(status, reply, problem);
	return status;
}

int engine_call(struct http_request request, json **answer, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct http_reply reply;
	int status = call(&arena, request, &reply, problem);

	if (!answer || !http_succeeded(status))
		return status;
	json_drop(answer);
	*answer = json_parse(reply.body, reply.size);
	return *answer ? status : problem_fail(problem, ERROR_ENGINE_ERROR, ENGINE_UNREADABLE);
}

int engine_call_for_lines(struct arena *arena, struct http_request request, char **lines,
			  struct problem *problem)
{
	struct http_reply reply = { 0 };
	int status = call(arena, request, &reply, problem);

	*lines = reply.body;
	return status;
}
