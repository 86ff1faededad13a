/* What comes in pieces: from an agent, a command, a shell or a tunnel. */
#include "common/json_line.h"
#include "guest/shell.h"
#include "launcher/mcp/reader.h"
#include "launcher/mcp/tools.h"
#include "launcher/streams/capture.h"
#include "tests/fuzz/fuzz.h"
#include "transfer/tunnel.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

static void take_mcp_line(json *value, const struct rpc_message *fault)
{
	const struct rpc_message message = fault ? *fault : message_read(value);
	json *arguments = json_member(message.params, "arguments", json_type_object);
	const char *name = json_member_text(message.params, "name");

	REQUIRE(!message.error == !message.why && !(message.error && message.method));
	if (strings_have(tools_names(memory), name) && !tools_check(memory, name, arguments)) {
		REQUIRE(tool_milliseconds(arguments, "timeout") >= 0);
		REQUIRE(!streq(name, "shell") ||
			json_member(arguments, "command", json_type_string));
	}
	if (!message.id)
		return;

	/* What is echoed must stay one line, and the same id. */
	const char *line = json_line(memory, message.id);
	OWNED_JSON json *again = json_parse(line, strlen(line));

	REQUIRE(again && !strchr(line, '\n'));
}

void streams_mcp(char *data, size_t size)
{
	struct line_reader reader = { 200, take_mcp_line };

	for (size_t at = 0, step = 1 + size % 97; at < size; at += step)
		lines_feed(&reader, data + at, at + step < size ? step : size - at);
	lines_end(&reader);
}

void streams_capture(char *data, size_t size)
{
	struct capture kept = { CAPTURE_LEAST + size % 7 };
	bool truncated;

	capture_add(&kept, data, size / 3);
	capture_add(&kept, data + size / 3, size - size / 3);

	const char *text = capture_text(memory, &kept, &truncated),
		   *whole = text_valid(memory, data, size);

	REQUIRE(strlen(text) <= kept.room && streq(text, text_valid(memory, text, strlen(text))));
	REQUIRE(truncated ? strlen(whole) > kept.room : streq(text, whole));
	capture_free(&kept);
}

void streams_shell_state(char *data, size_t size)
{
	struct shell_reader reader = { memory, size % 2 };

	reader_feed(&reader, data, size / 2);
	reader_feed(&reader, data + size / 2, size - size / 2);
	if (!reader_finish(&reader))
		return;

	items merged = items_merge(memory, (items){ 0 }, reader.before, reader.after);

	items_trim(memory, &merged, reader.before, &reader.dropped);
	REQUIRE(merged.n <= reader.after.n);
	EACH(item, merged)
		REQUIRE(items_find(merged, item->kind, item->name));
}

/* Nobody reads what it is sent, so that has to wait. */
static struct tunnel_end dial_the_deaf(void *context, uint32_t target)
{
	int ends[2];

	if (target % 2 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
		return (struct tunnel_end){ -1 };
	fd_drop(context);
	*(int *)context = ends[0];
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));
	fd_write_all(ends[0], "reply", target / 2 % 6);
	return (struct tunnel_end){ ends[1] };
}

void streams_tunnel(char *data, size_t size)
{
	OWNED_FD int server = -1;
	int in[2], out[2];

	signal(SIGPIPE, SIG_IGN);
	REQUIRE(pipe2(in, O_NONBLOCK) == 0 && pipe(out) == 0);

	struct tunnel *tunnel = tunnel_new(in[0], out[1], dial_the_deaf, &server);

	fd_write_all(in[1], data, size);
	for (bool works = true; works;) {
		poll_list watched = { 0 };

		if (fd_wait(in[0], POLLIN, 0) < 0)
			fd_drop(&in[1]);
		tunnel_watch(tunnel, memory, &watched);
		REQUIRE(poll(watched.v, watched.n, 0) > 0);
		works = tunnel_advance(tunnel, watched.v);
		REQUIRE(tunnel_connections(tunnel) <= TUNNEL_MOST_CONNECTIONS);
	}
	tunnel_free(tunnel);
	fd_drop(&in[1]);
	close(out[0]);
}
