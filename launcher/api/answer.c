#include "launcher/api/answer.h"

#include "launcher/streams/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

const char *answer_subject;

static int channel, client;
static int said;
static struct fds readers;
static int error_writer = -1;
static bool has_begun, is_progress;

void answer_wire(struct wire *wire, struct answer *answer)
{
	wire_u32(wire, &answer->status);
	wire_below(wire, &answer->manner, ANSWER_MANNERS);
	wire_if_given(wire, &answer->type);
	wire_pairs(wire, &answer->headers);
	wire_bytes(wire, &answer->body);
	wire_bool(wire, &answer->has_errors);
	wire_bool(wire, &answer->is_framed);
	wire_bool(wire, &answer->hides[0]);
	wire_bool(wire, &answer->hides[1]);
	wire_u32(wire, &answer->signal);
	wire_i64(wire, &answer->ends_at);
}

const char *answer_message(const char *text)
{
	OWNED_JSON json *body = json_object_new_object();

	json_add_text(body, "message", text);
	return format("%s\n", json_line(memory, body));
}

static void send_answer(struct answer *answer, const struct fds *fds)
{
	const struct wire body = WIRE_ENCODE(memory, answer_wire, answer);

	frame_send(channel, ANSWER_FRAME, ANSWER_FRAME, &body, fds, NEVER);
}

void answer_ahead(unsigned status)
{
	send_answer(&(struct answer){ status }, NULL);
	fd_drop(&channel);
	fd_drop(&client);
}

void answer_with(struct answer answer)
{
	send_answer(&answer, NULL);
	_exit(0);
}

static _Noreturn void answer_json_text(unsigned status, const char *text)
{
	answer_with((struct answer){ status, .type = JSON_TYPE,
				     .body = { text, (uint32_t)strlen(text) } });
}

void answer_json(unsigned status, json *value)
{
	answer_json_text(status, format("%s\n", json_line(memory, value)));
}

void answer_status(unsigned status)
{
	answer_with((struct answer){ status });
}

static const char *words_of(const struct problem *problem)
{
	strings lines = { 0 };

	strings_add(memory, &lines,
		    answer_subject ? format("%s: %s", answer_subject, problem_text(problem))
				   : problem_text(problem));
	EACH(line, problem_advice)
		strings_add(memory, &lines, *line);
	/* Clients print a message as it comes. */
	EACH(line, lines)
		*line = printable(*line);
	return strings_join(memory, lines, "\n");
}

void answer_words(unsigned status, const char *message)
{
	answer_json_text(status, answer_message(message));
}

void answer_refusal(unsigned status, const struct problem *problem)
{
	answer_words(status, words_of(problem));
}

static unsigned status_of(enum error code)
{
	const struct {
		enum error code;
		unsigned status;
	} known[] = { { ERROR_NO_SUCH_SANDBOX, MHD_HTTP_NOT_FOUND },
		      { ERROR_NO_SUCH_VOLUME, MHD_HTTP_NOT_FOUND },
		      { ERROR_NO_SUCH_NETWORK, MHD_HTTP_NOT_FOUND },
		      { ERROR_IMAGE_MISSING, MHD_HTTP_NOT_FOUND },
		      { ERROR_NAME_TAKEN, MHD_HTTP_CONFLICT },
		      { ERROR_IN_USE, MHD_HTTP_CONFLICT },
		      { ERROR_STILL_RUNNING, MHD_HTTP_CONFLICT },
		      { ERROR_NO_SUCH_JOB, MHD_HTTP_CONFLICT },
		      { ERROR_TOO_LARGE, MHD_HTTP_CONTENT_TOO_LARGE },
		      { ERROR_BAD_USAGE, MHD_HTTP_BAD_REQUEST },
		      { ERROR_OPTION_REFUSED, MHD_HTTP_BAD_REQUEST },
		      { ERROR_BAD_VERSION, MHD_HTTP_SERVICE_UNAVAILABLE },
		      { ERROR_BROKER_UNAVAILABLE, MHD_HTTP_SERVICE_UNAVAILABLE },
		      { ERROR_BUSY, MHD_HTTP_SERVICE_UNAVAILABLE } };

	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		if (known[i].code == code)
			return known[i].status;
	/* The codes stand in groups: the policy's refusals, wrong requests, and failures. */
	return code <= ERROR_POLICY_CHANGED ? MHD_HTTP_FORBIDDEN
	       : code < ERROR_BAD_REPLY	    ? MHD_HTTP_BAD_REQUEST
					    : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static void take_problem(const struct problem *problem)
{
	if (!has_begun)
		answer_refusal(status_of(problem->code), problem);
	if (!is_progress)
		return;

	json *line = json_object_new_object();

	json_add_text(json_add_object(line, "errorDetail"), "message", words_of(problem));
	json_add_text(line, "error", words_of(problem));
	answer_add_json(line);
	_exit(0);
}

void answer_prepare(int new_channel, int new_client)
{
	channel = new_channel;
	client = new_client;
	said = memfd_create("said", MFD_CLOEXEC);
	fcntl(said, F_SETFL, O_APPEND);
	dup2(said, STDERR_FILENO);
	take_failure = take_problem;
	complaints_are_failures = true;
}

strings answer_take_said(void)
{
	char *rest =
		lseek(said, 0, SEEK_SET) < 0 ? NULL : arena_read(memory, said, MIB, &(size_t){ 0 });
	strings lines = { 0 };

	(void)!ftruncate(said, 0);
	for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
		line = text_after(line, "gangway: ") ? text_after(line, "gangway: ") : line;
		strings_add(memory, &lines,
			    text_after(line, "warning: ") ? text_after(line, "warning: ") : line);
	}
	return lines;
}

static int open_pipe(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		die(ERROR_BUSY, "cannot make a pipe: %s; try again later", strerror(errno));
	readers.v[readers.n++] = ends[0];
	return ends[1];
}

void answer_open_streams(bool with_input)
{
	OWNED_FD int output = open_pipe();

	dup2(output, STDOUT_FILENO);
	relay_outputs[1] = error_writer = open_pipe();
	if (with_input)
		dup2(client, STDIN_FILENO);
}

void answer_begin(struct answer answer)
{
	if (!readers.n)
		answer_open_streams(false);
	has_begun = true;
	send_answer(&answer,
		    &(struct fds){ { readers.v[0], readers.v[1] }, answer.has_errors ? 2 : 1 });
	fds_close(&readers);
	fd_drop(&client);
	if (answer.has_errors)
		dup2(error_writer, STDERR_FILENO);
	else
		relay_outputs[1] = STDERR_FILENO;
}

void answer_begin_progress(void)
{
	if (!has_begun)
		answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, JSON_TYPE,
					      .signal = SIGTERM });
	is_progress = true;
}

bool answer_has_begun(void)
{
	return has_begun;
}

void answer_add_json(json *value)
{
	printf("%s\r\n", json_line(memory, value));
	fflush(stdout);
}
