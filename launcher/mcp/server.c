/*
 * From 2026-07-28 on, each request names its revision and there is no handshake. Earlier clients
 * agree on one with `initialize`. Both kinds are served, even side by side.
 */
#include "launcher/mcp/server.h"

#include "launcher/base/background.h"
#include "launcher/mcp/calls.h"
#include "launcher/mcp/jobs.h"
#include "launcher/mcp/tools.h"
#include "launcher/requests/own_client.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#define META "io.modelcontextprotocol/"
#define WITH_BATCHES "2025-03-26"
#define WITHOUT_NULL_IDS "2025-11-25"
#define MOST_UNSENT (32 * MIB)	  /* beyond which no more requests are read */
#define LAST_ANSWERS (3 * SECOND) /* for a script that pipes its requests in */

/* For the newer program that takes over after an upgrade: the revision that was agreed. */
#define REVISION_VARIABLE "GANGWAY_MCP_REVISION"

/* The newest first. All but that one have the handshake. */
static const char *const revisions[] = { "2026-07-28", "2025-11-25", "2025-06-18",
					 "2025-03-26", "2024-11-05", NULL };

static const char instructions[] =
	"These tools work inside a Gangway sandbox, a container apart from the host, and each call "
	"is on the administrator's record. "
	"Its files, network and credentials were fixed when this server started, and the shell "
	"tool's description lists them. "
	"No argument can widen them: when something is refused, do not look for a way round, but "
	"tell the user what you need. "
	"Read a result's notes, which say what was refused or lost and what to do next.";

static const char *agreed; /* by `initialize`, or NULL */

static json *revision_list(void)
{
	json *list = json_object_new_array();

	for (const char *const *revision = revisions; *revision; revision++)
		json_add_text(list, NULL, *revision);
	return list;
}

static json *introduction(void)
{
	json *result = json_object_new_object();

	json_add_object(json_add_object(result, "capabilities"), "tools");
	json_add_text(result, "instructions", instructions);
	return result;
}

static void initialize(struct reply *reply, json *params)
{
	const char *asked = json_member_text(params, "protocolVersion");
	int place = text_index(revisions, asked);

	if (!*asked) {
		reply_error(reply, RPC_INVALID_PARAMS, "initialize needs a protocolVersion", NULL);
		return;
	}

	json *result = introduction();

	agreed = revisions[place > 0 ? place : 1];
	json_add_text(result, "protocolVersion", agreed);
	json_add_server(result, "serverInfo");
	reply_result(reply, result);
}

static void discover(struct reply *reply)
{
	json *result = introduction();

	json_add(result, "supportedVersions", revision_list());
	json_add_cache_hint(result);
	reply_result(reply, result);
}

/* Answers the request itself if it cannot be served in any revision. */
static bool choose_revision(struct reply *reply, const struct rpc_message *message)
{
	json *meta = json_member(message->params, "_meta", json_type_object);
	const char *asked = json_member_text(meta, META "protocolVersion");

	reply->is_modern = streq(asked, revisions[0]);
	if (*asked && !reply->is_modern && !(agreed && streq(asked, agreed))) {
		json *data = json_object_new_object();

		json_add(data, "supported", revision_list());
		json_add_text(data, "requested", asked);
		reply_error(reply, RPC_UNSUPPORTED_VERSION,
			    "unsupported protocol version; those before 2026-07-28 begin with "
			    "initialize",
			    data);
		return false;
	}
	if (reply->is_modern
		    ? json_member(meta, META "clientCapabilities", json_type_object) != NULL
		    : agreed || streq(message->method, "ping"))
		return true;
	reply_error(reply, RPC_INVALID_PARAMS,
		    "give " META "protocolVersion and " META
		    "clientCapabilities in _meta, or send initialize first",
		    NULL);
	return false;
}

static void serve(struct reply *reply, const struct rpc_message *message)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *method = message->method;

	if (calls_have(reply->id))
		reply_error(reply, RPC_INVALID_REQUEST,
			    "a request with that id is still under way; give each its own", NULL);
	else if (streq(method, "initialize"))
		initialize(reply, message->params);
	else if (!choose_revision(reply, message))
		return;
	else if (streq(method, "server/discover") && reply->is_modern)
		discover(reply);
	else if (streq(method, "ping") && !reply->is_modern)
		reply_result(reply, json_object_new_object());
	else if (streq(method, "tools/list"))
		calls_list_tools(reply, message->params);
	else if (streq(method, "tools/call"))
		calls_call_tool(reply, message->params);
	else
		reply_error(reply, RPC_METHOD_NOT_FOUND,
			    arena_format(&scratch, "no method '%.100s'; this server has only tools",
					 method),
			    NULL);
}

static void take_message(const struct rpc_message *message, struct batch *batch)
{
	if (message->error || message->id) {
		struct reply reply = reply_new(message->id, batch);

		reply.nulls_id = agreed && strcmp(agreed, WITHOUT_NULL_IDS) < 0;
		if (message->error)
			reply_error(&reply, message->error, message->why, NULL);
		else
			serve(&reply, message);
	} else if (message->method && streq(message->method, "notifications/cancelled")) {
		calls_cancel(message_token(message->params, "requestId"));
	}
}

static void take_line(json *value, const struct rpc_message *fault)
{
	size_t count = agreed && streq(agreed, WITH_BATCHES) ? json_length(value) : 0;

	if (!count || count > MOST_CALLS) {
		const struct rpc_message message = fault ? *fault : message_read(value);

		take_message(&message, NULL);
		return;
	}

	struct batch *batch = batch_new();

	for (size_t i = 0; i < count; i++) {
		const struct rpc_message message =
			message_read(json_object_array_get_idx(value, i));

		take_message(&message, batch);
	}
	batch_close(batch);
}

/* False at its end. */
static bool read_stdin(struct line_reader *reader)
{
	static char buffer[64 * KIB];
	ssize_t n = read(STDIN_FILENO, buffer, sizeof buffer);

	if (n > 0)
		lines_feed(reader, buffer, (size_t)n);
	else if (n == 0 || (errno != EINTR && errno != EAGAIN))
		return false;
	return true;
}

/*
 * Between two messages, after an upgrade. The newer program takes over stdin and stdout, and the
 * client notices nothing. Our jobs have ended by then, with the broker that ran them.
 */
static void become_newer_program(strings argv)
{
	if (agreed)
		setenv(REVISION_VARIABLE, agreed, true);
	execv(background_newer_program(), (char *const *)argv.v);
}

static void take_over_from_older_program(void)
{
	int place = text_index(revisions, text_or_empty(getenv(REVISION_VARIABLE)));

	if (place >= 0)
		agreed = revisions[place];
	unsetenv(REVISION_VARIABLE);
}

int server_run(struct terminal *terminal, strings argv)
{
	enum { WATCH_STDIN, WATCH_STDOUT };
	struct line_reader reader = { LARGEST_MESSAGE, take_line };
	int64_t end = NEVER;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	take_over_from_older_program();
	calls_set_up(terminal);
	while (end == NEVER || (clock_now() < end && (calls_under_way() || replies_waiting()))) {
		OWNED_ARENA struct arena scratch = { 0 };
		bool listens = end == NEVER && replies_waiting() < MOST_UNSENT;
		watch_list watched = { 0 };

		*PUSH(&scratch, watched) = (struct pollfd){ listens ? STDIN_FILENO : -1, POLLIN };
		*PUSH(&scratch, watched) =
			(struct pollfd){ STDOUT_FILENO, replies_waiting() ? POLLOUT : 0 };
		jobs_watch(&scratch, &watched);

		int64_t deadline = number_min(end, calls_watch(&scratch, &watched));

		poll(watched.v, watched.n, clock_left(deadline));
		if (watched.v[WATCH_STDOUT].revents & (POLLERR | POLLHUP | POLLNVAL))
			break;
		jobs_listen();
		calls_advance();
		if (watched.v[WATCH_STDIN].revents && !reader.size && !reader.is_too_large &&
		    !calls_under_way() && !replies_waiting() && launcher_is_outdated())
			become_newer_program(argv);
		if (watched.v[WATCH_STDIN].revents && !read_stdin(&reader)) {
			lines_end(&reader);
			end = clock_after(LAST_ANSWERS);
		}
		calls_advance();
		if (!replies_write())
			break;
		/* Last, so that no worker is signalled after its id is free again. */
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
	}
	/* The workers die with us, and their commands with them. */
	return 0;
}
