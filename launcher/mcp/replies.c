#include "launcher/mcp/replies.h"

#include "common/json_line.h"
#include "common/wire.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>

struct batch {
	json *replies;
	size_t open;
};

static struct arena arena;
static struct wire queue;
static size_t written;

static void send_message(json *message)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *line = json_line(&scratch, message);

	if (!queue.arena)
		queue = wire_writer(&arena, 4 * KIB);
	wire_append(&queue, line, strlen(line));
	wire_append(&queue, "\n", 1);
	json_object_put(message);
}

size_t replies_waiting(void)
{
	return queue.at - written;
}

/* stdout may be shared, so it stays blocking. One that polls as ready takes PIPE_BUF bytes. */
bool replies_write(void)
{
	while (replies_waiting() && poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, 0) > 0) {
		ssize_t n = write(STDOUT_FILENO, queue.data + written,
				  (size_t)number_min((int64_t)replies_waiting(), PIPE_BUF));

		if (n < 0)
			return errno == EAGAIN || errno == EINTR;
		written += (size_t)n;
	}
	if (written && written >= queue.at / 2) {
		struct arena old = arena;
		const struct wire rest = queue;

		arena = (struct arena){ 0 };
		queue = wire_writer(&arena, replies_waiting() + 4 * KIB);
		wire_append(&queue, rest.data + written, rest.at - written);
		written = 0;
		arena_free(&old);
	}
	return true;
}

struct batch *batch_new(void)
{
	struct batch *batch = malloc(sizeof *batch);

	if (!batch)
		errx(STATUS_REFUSED, "out of memory");
	*batch = (struct batch){ json_object_new_array(), 1 };
	return batch;
}

void batch_close(struct batch *batch)
{
	if (!batch || --batch->open)
		return;
	if (json_length(batch->replies))
		send_message(batch->replies);
	else
		json_object_put(batch->replies);
	free(batch);
}

struct reply reply_new(json *id, struct batch *batch)
{
	if (batch)
		batch->open++;
	return (struct reply){ json_object_get(id), batch };
}

void reply_never(struct reply *reply)
{
	json_object_put(reply->id);
	batch_close(reply->batch);
	*reply = (struct reply){ 0 };
}

static json *envelope(void)
{
	json *message = json_object_new_object();

	json_add_text(message, "jsonrpc", "2.0");
	return message;
}

static void answer(struct reply *reply, const char *key, json *value)
{
	json *message = envelope();

	if (reply->id || reply->nulls_id)
		json_object_object_add(message, "id", json_object_get(reply->id));
	json_add(message, key, value);
	if (reply->batch)
		json_add(reply->batch->replies, NULL, message);
	else
		send_message(message);
	reply_never(reply);
}

void json_add_server(json *object, const char *key)
{
	json *server = json_add_object(object, key);

	json_add_text(server, "name", "gangway");
	json_add_text(server, "title", "Gangway sandbox");
	json_add_text(server, "version", GANGWAY_VERSION);
}

void reply_result(struct reply *reply, json *result)
{
	if (reply->is_modern) {
		json_add_text(result, "resultType", "complete");
		json_add_server(json_add_object(result, "_meta"),
				"io.modelcontextprotocol/serverInfo");
	}
	answer(reply, "result", result);
}

void reply_error(struct reply *reply, enum rpc_error code, const char *why, json *data)
{
	json *error = json_object_new_object();

	json_add(error, "code", json_object_new_int(code));
	json_add_text(error, "message", why);
	if (data)
		json_add(error, "data", data);
	answer(reply, "error", error);
}

void reply_progress(json *token, int64_t seconds)
{
	OWNED_ARENA struct arena scratch = { 0 };
	json *message = envelope();

	json_add_text(message, "method", "notifications/progress");

	json *params = json_add_object(message, "params");

	json_add(params, "progressToken", json_object_get(token));
	json_add_number(params, "progress", (uint64_t)seconds);
	json_add_text(params, "message",
		      arena_format(&scratch, "still running after %" PRId64 "s", seconds));
	send_message(message);
}
