/* Each is the last on its connection. */
#include "proxy/worker/answers.h"

#include "common/text.h"
#include "proxy/worker/config.h"

#include <inttypes.h>

static const char *status_for(enum refusal refusal)
{
	switch (refusal) {
	case REFUSAL_MALFORMED:
	case REFUSAL_HTTP2:
		return "400 Bad Request";
	case REFUSAL_STALLED:
		return "408 Request Timeout";
	case REFUSAL_AWS_TOO_LARGE:
		return "413 Content Too Large";
	case REFUSAL_RATE:
		return "429 Too Many Requests";
	case REFUSAL_NOT_FOUND:
	case REFUSAL_UNREACHABLE:
	case REFUSAL_UPSTREAM:
	case REFUSAL_CERTIFICATE:
	case REFUSAL_BAD_ANSWER:
	case REFUSAL_COMPRESSED:
		return "502 Bad Gateway";
	case REFUSAL_UNRECORDED:
	case REFUSAL_BUDGET:
	case REFUSAL_CROWDED:
	case REFUSAL_BUSY:
	case REFUSAL_MINT:
	case REFUSAL_NO_MINTER:
		return "503 Service Unavailable";
	default:
		return "403 Forbidden";
	}
}

static void send_answer(struct stream *client, const char *status, const char *fields,
			const struct wire *body)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *head = arena_format(
		&arena, "HTTP/1.1 %s\r\n%sContent-Length: %zu\r\nConnection: close\r\n\r\n", status,
		fields, body->at);
	struct wire out = wire_writer(&arena, strlen(head) + body->at);

	wire_append(&out, head, strlen(head));
	wire_append(&out, body->data, body->at);
	stream_send(client, &out, clock_after(HEAD_TIMEOUT));
}

static const char *line_of(struct arena *arena, const struct refused *refused)
{
	return arena_format(arena, "gangway: %s\n", refused_text(arena, refused));
}

/* Many clients show the status line, and not the body. */
void answer_refusal(struct arena *arena, struct stream *client, struct refused refused,
		    uint64_t seconds_to_wait)
{
	refused.advice = config_advice(arena, refused.why, refused.host);

	const char *line = line_of(arena, &refused), *status = status_for(refused.why);
	const char *fields = "Content-Type: text/plain\r\n";

	if (refused.advice)
		status = arena_format(arena, "%s (%s %s)", status,
				      text_printable(arena, refused.advice), refused.host);
	if (refused.why == REFUSAL_RATE)
		fields = arena_format(arena, "%sRetry-After: %" PRIu64 "\r\n", fields,
				      seconds_to_wait);
	send_answer(client, status, fields, &WIRE_OF(line, strlen(line)));
}

bool answer_refused_push(struct upload *upload, const struct asked_request *asked, strings reasons,
			 struct refused refused)
{
	struct wire report = wire_writer(upload->arena, KIB);

	if (!asked->wishes.report || (!reasons.n && refused.why != REFUSAL_PUSH_FORM))
		return false;
	upload_discard(upload);
	git_write_refusal(&report, asked->wishes, line_of(upload->arena, &refused), asked->git.refs,
			  reasons);
	send_answer(upload->client, "200 OK",
		    "Content-Type: application/x-git-receive-pack-result\r\n", &report);
	return true;
}
