/* The streams of a container's own command: attach, and the size of its terminal. */
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/docker/extras.h"
#include "launcher/requests/log_pieces.h"
#include "launcher/streams/signals.h"

#include <signal.h>

/* The version from which the type says whether there are frames. */
#define FIRST_WITH_FRAMED_TYPE 42

struct answer api_stream_answer(const struct api_call *call, enum manner manner, bool is_terminal)
{
	return (struct answer){ MHD_HTTP_OK,
				manner,
				is_terminal || call->version < FIRST_WITH_FRAMED_TYPE ? RAW_TYPE
										      : FRAMED_TYPE,
				.has_errors = true,
				.is_framed = !is_terminal,
				.signal = SIGTERM };
}

struct answer api_answer_of_streams(const struct api_call *call, enum manner manner,
				    const struct container *container)
{
	struct answer answer =
		api_stream_answer(call, manner, container_command(container).flags & COMMAND_TTY);

	answer.hides[0] = !call_flag(call, "stdout");
	answer.hides[1] = !call_flag(call, "stderr");
	return answer;
}

void api_print_logs(const struct container *container, struct log_options options)
{
	struct outcome outcome;

	if (container_is_cleaner(container)) {
		log_sink(LOGS_STDOUT, CLEANER_LOG "\n", sizeof CLEANER_LOG);
		return;
	}
	signals_catch(NULL);
	if (!container_logs(container->id, options, &outcome))
		die_of(&outcome.problem);
}

static struct answer attachment;
static int booking = -1;

/*
 * A client starts the container once it has the head, so that comes only when nothing can be
 * missed.
 */
static void begin_attachment(void)
{
	if (!answer_has_begun())
		answer_begin(attachment);
	fd_drop(&booking);
}

/* False if it is removed first. */
static bool await_next_run(const struct container *container, bool with_logs)
{
	booking = container_book_next_run(container->id);
	answer_begin(attachment);
	if (with_logs)
		api_print_logs(container, (struct log_options){ 0 });
	return container_is_live(api_container_named(container->id)) ||
	       container_await_next_run(container->id, booking);
}

void api_attach(const struct api_call *call)
{
	const struct container *container = api_container_named(call->name);
	const bool with_logs = call_flag(call, "logs");
	const struct attachment how = { call_flag(call, "stdin"),
					with_logs || !container_is_live(container),
					.input_once = extras_read(container->id).input_once,
					.begun = begin_attachment };
	struct outcome outcome;

	call_body();
	attachment = api_answer_of_streams(call, ANSWER_TAKEOVER, container);
	answer_open_streams(how.input);
	if (!call_flag(call, "stream") || container_is_cleaner(container)) {
		answer_begin(attachment);
		if (with_logs)
			api_print_logs(container, (struct log_options){ 0 });
		return;
	}
	if (!container_is_live(container) && !await_next_run(container, with_logs))
		return;
	signals_catch(NULL);
	if (!job_attach(container->id, MAIN_JOB, how, &outcome))
		die_of(&outcome.problem);
	/* As in Docker, a client that inspects it next finds it stopped. */
	if (!outcome.report.interrupted)
		container_settle(container->id);
	container_conclude(&outcome);
}

void api_resize(const struct api_call *call)
{
	const struct container *container = api_container_briefly(call->name);
	const char *rows = format("%ju", (uintmax_t)call_count(call, "h")),
		   *columns = format("%ju", (uintmax_t)call_count(call, "w"));
	struct outcome outcome;

	api_need_running(container);
	if (!builtin_run(container->id, WORDS(BUILTIN_RESIZE, MAIN_JOB, rows, columns), NULL,
			 &outcome))
		die_of(&outcome.problem);
	answer_status(MHD_HTTP_OK);
}
