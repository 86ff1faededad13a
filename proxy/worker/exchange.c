/*
 * Both directions run in one loop, since a host may answer before it has the whole request, with
 * "100 Continue" or with a refusal. Whatever is read is passed on before more is read: events
 * arrive as they are sent, and memory stays bounded. Neither side is trusted to be well formed.
 */
#include "proxy/worker/exchange.h"

#include "proxy/parse/body.h"
#include "proxy/parse/websocket.h"

#include <poll.h>

/* For the rest of what may be the first bytes of a value. */
#define PAUSE_TIMEOUT 250

#define STATUS_SWITCHING 101
#define STATUS_OK 200
#define STATUS_NO_CONTENT 204
#define STATUS_NOT_MODIFIED 304

struct leg {
	struct stream *from, *to;
	struct body body;
	enum framing framing; /* in which it goes on */
	struct scrub *scrub;
	struct websocket websocket;
	struct aws_chunks *chunks; /* or NULL */
	struct bytes
		ahead; /* of the body, read before the request was judged and not yet in `out` */
	struct wire out;
	size_t written; /* of `out` */
	bool is_websocket, read_all, is_badly_signed;
	bool malformed, cut_short, unwanted; /* the last: `to` takes no more */
};

struct exchange {
	const struct head *request;
	struct leg up, down;
	struct connection *connection;
	bool has_answer, upgraded, closes, is_compressed;
	bool client_has_ended;
};

static bool is_done(const struct leg *leg)
{
	return leg->read_all && !leg->out.at;
}

static void put(struct leg *leg, const char *content, size_t size, enum scrub_moment moment)
{
	content = scrub_stream(leg->scrub, content, &size, moment);
	if (!leg->chunks)
		body_write(&leg->out, leg->framing, content, size);
	else if (!aws_chunks_sign(leg->chunks, content, size, &leg->out, leg->framing) ||
		 (moment == SCRUB_AT_END &&
		  (leg->chunks->place != AWS_AT_END || leg->chunks->size)))
		leg->malformed = leg->is_badly_signed = true;
}

static void end_body(struct leg *leg)
{
	/* Of a WebSocket's message that breaks off, the client would take nothing anyway. */
	if (!leg->is_websocket)
		put(leg, "", 0, SCRUB_AT_END);
	body_write_end(&leg->out, leg->framing);
	leg->read_all = true;
}

/* Moves what has been read of the body into `out`. */
static void convert(struct leg *leg)
{
	struct stream *from = leg->from;

	for (size_t used = 1; used && !leg->read_all && !leg->malformed; from->start += used) {
		bool is_content;
		enum reading reading = body_read(&leg->body, from->data + from->start,
						 from->end - from->start, &used, &is_content);
		const char *content = from->data + from->start;

		leg->malformed = reading == READ_BAD;
		if (leg->is_websocket && leg->scrub->forms.n)
			leg->malformed = !websocket_scrub(&leg->websocket, leg->scrub, content,
							  used, &leg->out);
		else if (is_content && used)
			put(leg, content, used, SCRUB_FLOWING);
		if (reading == READ_DONE)
			end_body(leg);
	}
}

/* In pieces, so that it takes no second copy. What the client has sent since then follows the last.
 */
static bool pass_ahead_on(struct leg *leg)
{
	const uint32_t size = leg->ahead.size < MAX_HEAD_SIZE ? leg->ahead.size : MAX_HEAD_SIZE;

	put(leg, leg->ahead.data, size, SCRUB_FLOWING);
	leg->ahead = (struct bytes){ leg->ahead.data + size, leg->ahead.size - size };
	if (!leg->ahead.size)
		convert(leg);
	return true;
}

/* These answer whether they got anywhere. */
static bool write_out(struct leg *leg)
{
	enum flow flow = stream_write(leg->to, &leg->out, &leg->written);

	leg->unwanted = flow == FLOW_ENDED;
	if (leg->written == leg->out.at)
		leg->written = leg->out.at = 0;
	return flow != FLOW_BLOCKED;
}

static bool carry_body(struct leg *leg)
{
	if (leg->unwanted || leg->malformed || leg->cut_short)
		return false;
	if (leg->out.at)
		return write_out(leg);
	if (leg->read_all)
		return false;
	if (leg->ahead.size)
		return pass_ahead_on(leg);

	enum flow flow = stream_fill(leg->from);

	if (flow == FLOW_MOVED)
		convert(leg);
	else if (flow == FLOW_ENDED && leg->body.framing == FRAMING_UNTIL_CLOSE &&
		 !leg->from->failed)
		end_body(leg);
	else
		leg->cut_short = flow == FLOW_ENDED;
	return flow != FLOW_BLOCKED;
}

static void put_head(struct leg *leg, const struct head *head)
{
	size_t from = leg->out.at;

	head_write(&leg->out, head);
	scrub_text(leg->scrub, (char *)leg->out.data + from, leg->out.at - from);
}

static void begin_body(struct leg *leg, enum framing comes_as, uint64_t length,
		       enum framing goes_as)
{
	leg->body = body_begin(comes_as, length);
	leg->body.is_answer = leg->from->received != NULL;
	leg->framing = goes_as;
	leg->read_all = false;
	convert(leg);
}

/* We ask for no compression, since a value could not be found in it. A host may not listen. */
static bool refuse_compression(struct exchange *exchange, const struct head *answer,
			       const char *field_name)
{
	/* Some stores repeat the second, which said how an object was uploaded. */
	static const char *const harmless[] = { "identity", "aws-chunked", NULL };

	EACH(field, answer->fields)
		exchange->is_compressed |= exchange->down.scrub->forms.n &&
					   head_name_is(field->name, field_name) && *field->value &&
					   !head_name_among(field->value, harmless);
	return exchange->down.malformed = exchange->is_compressed;
}

/* The host has agreed to a WebSocket, so from here on no request is read. */
static void upgrade(struct exchange *exchange, const struct head *answer)
{
	exchange->down.malformed =
		!exchange->request->upgrades || !answer->upgrades || !exchange->up.read_all;
	if (exchange->down.malformed ||
	    refuse_compression(exchange, answer, "Sec-WebSocket-Extensions"))
		return;
	exchange->down.is_websocket = true;
	exchange->has_answer = exchange->upgraded = exchange->closes = true;
	put_head(&exchange->down, answer);
	begin_body(&exchange->up, FRAMING_UNTIL_CLOSE, 0, FRAMING_UNTIL_CLOSE);
	begin_body(&exchange->down, FRAMING_UNTIL_CLOSE, 0, FRAMING_UNTIL_CLOSE);
}

static void take_final_answer(struct exchange *exchange, struct head *answer)
{
	const struct head *request = exchange->request;
	bool empty = streq(request->method, "HEAD") || answer->status == STATUS_NO_CONTENT ||
		     answer->status == STATUS_NOT_MODIFIED;
	enum framing comes_as = empty				  ? FRAMING_NONE
				: answer->framing == FRAMING_NONE ? FRAMING_UNTIL_CLOSE
								  : answer->framing;

	if (!empty && refuse_compression(exchange, answer, "Content-Encoding"))
		return;
	if (answer->framing == FRAMING_CHUNKS && !request->is_http_1_1)
		answer->framing = FRAMING_NONE;
	/* After an early answer, the rest of the request may never be read. */
	answer->closes |=
		request->closes || comes_as == FRAMING_UNTIL_CLOSE || !exchange->up.read_all;
	answer->upgrades = false;
	exchange->closes |= answer->closes;
	exchange->has_answer = true;
	put_head(&exchange->down, answer);
	begin_body(&exchange->down, comes_as, answer->length,
		   empty ? FRAMING_NONE : answer->framing);
}

static bool carry_answer_head(struct exchange *exchange)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct leg *down = &exchange->down;
	struct stream *server = down->from;
	struct head answer;
	size_t used;

	if (down->out.at)
		return write_out(down);

	enum reading reading = head_read_answer(&arena, server->data + server->start,
						server->end - server->start, &answer, &used);

	if (reading == READ_MORE) {
		enum flow flow = stream_fill(server);

		down->cut_short = flow == FLOW_ENDED;
		return flow != FLOW_BLOCKED;
	}
	if ((down->malformed = reading == READ_BAD))
		return true;
	server->start += used;
	if (answer.status == STATUS_SWITCHING)
		upgrade(exchange, &answer);
	else if (answer.status >= STATUS_OK)
		take_final_answer(exchange, &answer);
	else if (exchange->request->is_http_1_1)
		put_head(down, &answer);
	return true;
}

/*
 * Nothing tells a client that has gone from one that has only stopped sending, as BusyBox's wget
 * does. So its end is passed on, and the host decides. A further request may lie before that end.
 */
static void pass_end_on(struct exchange *exchange)
{
	struct stream *client = exchange->up.from;

	if (!is_done(&exchange->up) || exchange->connection->has_sent_all ||
	    !(exchange->upgraded || (exchange->client_has_ended && client->start == client->end &&
				     stream_fill(client) == FLOW_ENDED && !client->failed)))
		return;
	/* Only now, since the end that was read may be that of a cut. */
	if (exchange->connection->is_cut)
		return;
	stream_say_end(exchange->up.to);
	connection_finish_sending(exchange->connection);
	exchange->client_has_ended = exchange->closes = true;
}

/* False if the client has gone, or has stalled. */
static bool await_either(struct exchange *exchange, enum refusal *refusal)
{
	const struct stream *client = exchange->up.from, *server = exchange->down.from;
	struct connection *connection = exchange->connection;
	struct leg *down = &exchange->down;
	struct pollfd both[] = { { client->fd,
				   (short)(client->wants |
					   (exchange->client_has_ended ? 0 : POLLRDHUP)) },
				 { server->wants ? server->fd : -1, server->wants } };
	bool body_owed =
		!exchange->up.read_all && !exchange->has_answer && (client->wants & POLLIN);
	bool may_pause = !down->is_websocket && !down->out.at && scrub_awaits_pause(down->scrub);

	connection->idle_since = connection->has_sent_all ? clock_now() : 0;

	int ready = poll(both, 2,
			 may_pause				   ? PAUSE_TIMEOUT
			 : body_owed || exchange->client_has_ended ? (int)STALL_TIMEOUT
								   : -1);

	if (!ready && may_pause)
		put(down, "", 0, SCRUB_PAUSED);
	else if (!ready)
		*refusal = body_owed ? REFUSAL_STALLED : REFUSAL_NONE;
	exchange->client_has_ended |= (both[0].revents & POLLRDHUP) != 0;
	return (ready || may_pause) && !(both[0].revents & (POLLHUP | POLLERR));
}

static bool is_over(const struct exchange *exchange)
{
	const struct leg *up = &exchange->up, *down = &exchange->down;

	return up->malformed || up->cut_short || down->malformed || down->cut_short ||
	       down->unwanted || is_done(down);
}

/* Where only the connection's end can show that an answer is short, that end must be a reset. */
static struct outcome conclude(const struct exchange *exchange, enum refusal refusal)
{
	const struct leg *up = &exchange->up, *down = &exchange->down;
	const struct stream *server = down->from;
	struct outcome outcome = { refusal, exchange->has_answer || down->written };
	bool has_framing = down->framing == FRAMING_LENGTH || down->framing == FRAMING_CHUNKS;

	outcome.unanswered =
		down->cut_short && !exchange->has_answer && server->start == server->end;
	if (up->malformed)
		outcome.refusal = up->is_badly_signed ? REFUSAL_AWS_SIGNATURE : REFUSAL_MALFORMED;
	else if (exchange->is_compressed)
		outcome.refusal = REFUSAL_COMPRESSED;
	else if (down->cut_short &&
		 (exchange->upgraded || (exchange->has_answer && server->failed)))
		outcome.refusal = NOTE_RESET;
	else if (down->malformed || down->cut_short)
		outcome.refusal = REFUSAL_BAD_ANSWER;
	if (is_done(down))
		outcome.answer = server->is_bare_end ? ANSWER_ENDS_BARE : ANSWER_WHOLE;
	else if (down->cut_short && !server->failed && (has_framing || outcome.unanswered))
		outcome.answer = ANSWER_ENDS_BARE;
	/* Bytes that follow an answer unasked would be taken for the next one. */
	outcome.reusable =
		is_done(down) && is_done(up) && !exchange->closes && server->start == server->end;
	return outcome;
}

struct outcome exchange_carry(struct connection *connection, struct upload *upload,
			      struct stream *server, struct judged_request *request)
{
	struct arena *arena = upload->arena;
	struct stream *client = upload->client;
	const struct head *head = &request->head;
	struct scrub nothing = { 0 };
	struct exchange exchange = {
		head,
		{ client, server, upload->body, head->framing, &nothing, .chunks = request->chunks,
		  .ahead = { text_or_empty(upload->ahead), (uint32_t)upload->size },
		  .out = wire_writer(arena, KIB) },
		{ server, client, .scrub = &request->scrub, .out = wire_writer(arena, KIB) },
		connection
	};
	enum refusal refusal = REFUSAL_NONE;

	put_head(&exchange.up, head);
	pass_ahead_on(&exchange.up);
	while (!is_over(&exchange)) {
		client->wants = server->wants = 0;

		bool moved = carry_body(&exchange.up);

		pass_end_on(&exchange);
		moved |= exchange.has_answer ? carry_body(&exchange.down)
					     : carry_answer_head(&exchange);
		if (!moved && !await_either(&exchange, &refusal))
			break;
	}
	return conclude(&exchange, refusal);
}
