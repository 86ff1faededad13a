/* The library has this one connection only, so its callbacks may wait. No query is ever logged. */
#include "launcher/api/connection.h"

#include "launcher/api/call.h"
#include "launcher/api/outflow.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* For a request's head. dockerode repeats the whole body in the query. */
#define HEAD_ROOM (256 * KIB)
#define HEAD_TIME (10 * SECOND)
#define BODY_PAUSE (30 * SECOND)
/* For the rest of a body that has been refused, so that the connection can go on. */
#define DISCARDING_TIME SECOND
#define LARGEST_ANSWER (256 * MIB)

static const struct pair usual_headers[] = { { "Server", "Gangway/" GANGWAY_VERSION " (linux)" },
					     { "Api-Version", "1.44" },
					     { "Ostype", "linux" },
					     { "Docker-Experimental", "false" } };
_Static_assert(NEWEST_API == 44, "the header above");

static int client;
static int64_t deadline;
static bool is_closed;

static struct exchange {
	struct outflow outflow;
	int channel, body;
	int64_t discards_until; /* once the worker takes no more of the body */
} exchange;

static const char *head_of(unsigned status, const char *type, const char *more)
{
	strings lines = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(usual_headers); i++)
		strings_add(memory, &lines,
			    format("%s: %s\r\n", usual_headers[i].name, usual_headers[i].value));
	return format("HTTP/1.1 %u %s\r\nContent-Type: %s\r\n%s%s\r\n", status,
		      MHD_get_reason_phrase_for(status), type, strings_join(memory, lines, ""),
		      more);
}

static void write_refusal(int to, unsigned status, const char *body)
{
	const char *whole = format(
		"%s%s",
		head_of(status, JSON_TYPE,
			format("Content-Length: %zu\r\nConnection: close\r\n", strlen(body))),
		body);

	client_write(to, whole, strlen(whole));
}

void connection_refuse(int to, unsigned status, const struct problem *problem)
{
	write_refusal(to, status, answer_message(problem_text(problem)));
}

/* The worker must not take a body that was cut for a whole one. */
static _Noreturn void leave(void)
{
	if (exchange.outflow.worker && exchange.body >= 0)
		kill(exchange.outflow.worker, SIGTERM);
	client_take_leave(client);
	_exit(0);
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind, const char *key,
				     const char *value)
{
	(void)kind;
	*PUSH(memory, *(pairs *)query) = (struct pair){ key, text_or_empty(value) };
	return MHD_YES;
}

static _Noreturn void work(struct MHD_Connection *connection, struct api_call call, int channel)
{
	struct problem problem;
	unsigned status;

	answer_prepare(channel, client);
	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &call.query);
	call.login = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "X-Registry-Auth");

	api_handler *handler = api_route(&call, &status, &problem);

	if (!handler)
		answer_refusal(status, &problem);
	handler(&call);
	_exit(fflush(stdout) != 0);
}

static void start_worker(struct MHD_Connection *connection, const char *method, const char *path)
{
	int channel[2], body[2];
	struct problem problem;

	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;

	const pid_t worker = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0 ||
					     pipe2(body, O_CLOEXEC) < 0
				     ? -1
				     : fork();

	if (worker < 0) {
		problem_set(&problem, ERROR_BUSY, "cannot start a process: %s; try again later",
			    strerror(errno));
		connection_refuse(client, MHD_HTTP_SERVICE_UNAVAILABLE, &problem);
		leave();
	}
	if (worker == 0) {
		dup2(body[0], STDIN_FILENO);
		fds_close(&(struct fds){ { channel[0], body[0], body[1] }, 3 });
		work(connection, (struct api_call){ method, path }, channel[1]);
	}
	fds_close(&(struct fds){ { channel[1], body[0] }, 2 });
	exchange =
		(struct exchange){ { .pipes = { -1, -1 }, worker, client }, channel[0], body[1] };
}

static void receive_answer(void)
{
	struct outflow *outflow = &exchange.outflow;
	struct frame frame;

	fd_drop(&exchange.body);
	if (frame_receive(exchange.channel, memory, LARGEST_ANSWER, true, NEVER, &frame) == 0 &&
	    FRAME_READ(&frame, ANSWER_FRAME, ANSWER_FRAME, answer_wire, &outflow->answer)) {
		for (size_t i = 0; i < frame.fds.n && i < ARRAY_LEN(outflow->pipes); i++)
			outflow->pipes[i] = frame.fds.v[i];
	} else {
		const char *text =
			answer_message("the request's process ended with no answer; check what was "
				       "done, and run 'gangway doctor' [cannot-run]");

		outflow->answer =
			(struct answer){ MHD_HTTP_INTERNAL_SERVER_ERROR, .type = JSON_TYPE,
					 .body = { text, (uint32_t)strlen(text) } };
	}
	fd_drop(&exchange.channel);
	if (outflow->answer.manner == ANSWER_WHOLE)
		outflow->worker = 0;
}

/* The library can answer only before a body or after it. */
static void pass_body(const char *data, size_t size)
{
	if (size > 64 * KIB)
		fcntl(exchange.body, F_SETPIPE_SZ, MIB);
	if (!exchange.discards_until && fd_write_all(exchange.body, data, size) < 0)
		exchange.discards_until = clock_after(DISCARDING_TIME);
	deadline = exchange.discards_until ? exchange.discards_until : clock_after(BODY_PAUSE);
}

static ssize_t read_stream(void *unused, uint64_t at, char *buffer, size_t room)
{
	const ssize_t size = outflow_take(&exchange.outflow, buffer, room);

	(void)unused, (void)at;
	return size == OUTFLOW_WHOLE ? MHD_CONTENT_READER_END_OF_STREAM
	       : size == OUTFLOW_CUT ? MHD_CONTENT_READER_END_WITH_ERROR
				     : size;
}

/* Without an upgrade too, since a client may then send its input behind the body. */
static _Noreturn void take_over(struct MHD_Connection *connection)
{
	const char *type = exchange.outflow.answer.type;

	outflow_take_over(&exchange.outflow,
			  MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Upgrade")
				  ? head_of(MHD_HTTP_SWITCHING_PROTOCOLS, type,
					    "Connection: Upgrade\r\nUpgrade: tcp\r\n")
				  : head_of(MHD_HTTP_OK, type, ""));
	_exit(0);
}

static enum MHD_Result respond(struct MHD_Connection *connection)
{
	const struct answer *answer = &exchange.outflow.answer;

	receive_answer();
	deadline = NEVER;
	if (answer->manner == ANSWER_TAKEOVER)
		take_over(connection);

	struct MHD_Response *response =
		answer->manner == ANSWER_STREAM
			? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, OUTFLOW_ROOM,
							    read_stream, NULL, NULL)
			: MHD_create_response_from_buffer(answer->body.size,
							  (void *)answer->body.data,
							  MHD_RESPMEM_PERSISTENT);

	for (size_t i = 0; i < ARRAY_LEN(usual_headers); i++)
		MHD_add_response_header(response, usual_headers[i].name, usual_headers[i].value);
	EACH(header, answer->headers)
		MHD_add_response_header(response, header->name, header->value);
	if (answer->type)
		MHD_add_response_header(response, "Content-Type", answer->type);

	const enum MHD_Result result = MHD_queue_response(connection, answer->status, response);

	MHD_destroy_response(response);
	return result;
}

/* It is called once for the head, once for each piece of the body, and once at the end. */
static enum MHD_Result advance(void *unused, struct MHD_Connection *connection, const char *path,
			       const char *method, const char *version, const char *data,
			       size_t *size, void **state)
{
	(void)unused, (void)version;
	if (*state && !*size)
		return respond(connection);
	if (!*state)
		start_worker(connection, method, path);
	*state = &exchange;
	pass_body(data, *size);
	*size = 0;
	return MHD_YES;
}

static void *note_request_line(void *unused, const char *uri, struct MHD_Connection *connection)
{
	(void)unused, (void)uri, (void)connection;
	deadline = clock_after(HEAD_TIME);
	return NULL;
}

static void note_request_end(void *unused, struct MHD_Connection *connection, void **state,
			     enum MHD_RequestTerminationCode cause)
{
	(void)unused, (void)connection, (void)cause;
	if (*state && exchange.body >= 0)
		leave();
	if (*state)
		outflow_end(&exchange.outflow);
	arena_free(memory);
	deadline = NEVER; /* a client cannot tell that an idle connection is about to close */
}

static void note_connection(void *unused, struct MHD_Connection *connection, void **state,
			    enum MHD_ConnectionNotificationCode event)
{
	(void)unused, (void)connection, (void)state;
	is_closed = event == MHD_CONNECTION_NOTIFY_CLOSED;
}

static _Noreturn void give_up_waiting(void)
{
	const struct answer *answer = &exchange.outflow.answer;
	struct problem problem;

	if (exchange.discards_until && exchange.body >= 0) {
		receive_answer();
		write_refusal(client, answer->status, text_or_empty(answer->body.data));
		leave();
	}
	problem_set(&problem, ERROR_REQUEST_TIMEOUT,
		    "the request has stalled; send its head within 10 seconds, and its body with "
		    "no pause of 30");
	connection_refuse(client, MHD_HTTP_REQUEST_TIMEOUT, &problem);
	leave();
}

void connection_serve(int connection)
{
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, advance, NULL,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEAD_ROOM, MHD_OPTION_URI_LOG_CALLBACK,
		note_request_line, NULL, MHD_OPTION_NOTIFY_COMPLETED, note_request_end, NULL,
		MHD_OPTION_NOTIFY_CONNECTION, note_connection, NULL, MHD_OPTION_END);
	const struct sockaddr address = { AF_UNIX };

	launcher_set_memory_aside(); /* the rest is freed after each request */
	client = connection;
	exchange.body = -1;
	deadline = clock_after(HEAD_TIME);
	/* The library closes its own descriptor, and ours is for the last words. */
	if (!daemon || !MHD_add_connection(daemon, fcntl(client, F_DUPFD_CLOEXEC, 0), &address,
					   sizeof address))
		_exit(1);
	while (!is_closed && MHD_run_wait(daemon, clock_left(deadline)))
		if (clock_now() >= deadline)
			give_up_waiting();
	leave();
}

int connection_skip_tls(void)
{
	return 0;
}
