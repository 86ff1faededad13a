/* The broker's client of the formatter, for any thread. The formatter reads hostile text. */
#include "broker/clients/formatter.h"

#include "broker/clients/helper.h"
#include "broker/host/host.h"
#include "ipc/logger.h"

static struct helper formatter = { "the formatter",
				   &host.formatter,
				   FORMATTER_SECONDS,
				   ERROR_AUDIT_UNAVAILABLE,
				   4,
				   .mutex = PTHREAD_MUTEX_INITIALIZER };

/* The log would take an empty text for no record at all, and let the work go ahead. */
static bool is_a_record(uint8_t type, const char *members)
{
	return text_after(members, "{\"event\":") && text_ends_with(members, "}") &&
	       (type == FORMAT_TRAFFIC || !strchr(members, '\n'));
}

static bool ask(struct arena *arena, uint8_t type, struct wire question,
		struct formatted *formatted, struct problem *problem)
{
	struct frame answer;

	*formatted = (struct formatted){ 0 };
	if (!helper_ask(&formatter, arena, type, question, &answer, &(struct problem){ 0 }) ||
	    !FRAME_READ(&answer, HELPER_VERSION, type, formatted_wire, formatted) ||
	    !is_a_record(type, formatted->members))
		return problem_fail(problem, ERROR_AUDIT_UNAVAILABLE,
				    "the record could not be formatted, and nothing runs without "
				    "one; try again, or tell the administrator");
	if (formatted->is_too_large || strlen(formatted->members) > LOGGER_MAX_MESSAGE / 2)
		return problem_fail(
			problem, ERROR_TOO_LARGE,
			"the request's record would be too large; leave the secrets out "
			"of its words and paths, or send fewer");
	return true;
}

bool formatter_ask_request(struct arena *arena, struct request_event *event,
			   struct formatted *formatted, struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };

	return ask(arena, FORMAT_REQUEST, WIRE_ENCODE(&scratch, request_event_wire, event),
		   formatted, problem);
}

bool formatter_ask_traffic(struct arena *arena, struct traffic_events *traffic,
			   struct formatted *formatted, struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };

	return ask(arena, FORMAT_TRAFFIC, WIRE_ENCODE(&scratch, traffic_events_wire, traffic),
		   formatted, problem);
}
