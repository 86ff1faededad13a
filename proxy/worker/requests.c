/*
 * Each request is read, judged, and recorded if it carries a value, before any byte of it goes on.
 * A connection has one host and one connection to it, which nobody shares. That is dialed only once
 * a request has been allowed, and gets nothing before its certificate has been verified.
 */
#include "proxy/worker/requests.h"

#include "common/tcp.h"
#include "policy/egress/git.h"
#include "proxy/channel/link.h"
#include "proxy/worker/answers.h"
#include "proxy/worker/dial.h"
#include "proxy/worker/exchange.h"
#include "proxy/worker/needs.h"
#include "proxy/worker/tls.h"

#include <poll.h>

#define IDLE_TIMEOUT (5 * MINUTE)
#define HOST_HANDSHAKE_TIMEOUT (20 * SECOND)
#define LINGER_TIMEOUT (30 * SECOND)
#define HTTP2_PREFACE "PRI * HTTP/2"
#define LINGER_SILENCE (2 * SECOND)
/* For one request. Each of its credentials may need one, and a value may lapse while another is
 * made. */
#define MOST_MINTINGS 8

struct session {
	struct connection *connection;
	struct stream client, server; /* the second's fd is -1 until it is dialed */
	bool has_served;
};

/* False if there will be none. A host that closes or speaks unasked ends the client's side too. */
static bool await_first_byte(struct session *session)
{
	struct stream *client = &session->client, *server = &session->server;
	int64_t deadline =
		clock_after(session->has_served || client->tls ? IDLE_TIMEOUT : HEAD_TIMEOUT);

	while (server->fd < 0 || stream_fill(server) == FLOW_BLOCKED) {
		client->wants = 0;

		enum flow flow = client->start < client->end ? FLOW_MOVED : stream_fill(client);
		struct pollfd both[] = { { client->fd, client->wants }, { server->fd, POLLIN } };

		if (flow != FLOW_BLOCKED)
			return flow == FLOW_MOVED;
		if (clock_now() >= deadline)
			break;
		session->connection->idle_since = session->has_served ? clock_now() : 0;
		poll(both, 2, clock_left(deadline));
		session->connection->idle_since = 0;
	}
	return false;
}

static enum refusal read_request(struct arena *arena, struct stream *client, struct head *request)
{
	int64_t deadline = clock_after(HEAD_TIMEOUT);
	enum reading reading;
	size_t used;

	while ((reading = head_read_request(arena, client->data + client->start,
					    client->end - client->start, request, &used)) ==
	       READ_MORE) {
		client->wants = 0;

		enum flow flow = stream_fill(client);

		if (flow == FLOW_ENDED)
			return REFUSAL_MALFORMED;
		if (clock_now() >= deadline ||
		    (flow == FLOW_BLOCKED && fd_wait(client->fd, client->wants, deadline) < 0))
			return REFUSAL_STALLED;
	}
	if (reading == READ_BAD)
		return memmem(client->data + client->start, client->end - client->start,
			      HTTP2_PREFACE, strlen(HTTP2_PREFACE))
			       ? REFUSAL_HTTP2
			       : REFUSAL_MALFORMED;
	client->start += used;
	return REFUSAL_NONE;
}

/* The name in the ClientHello, or else in the first request, is the only one from then on. */
static enum refusal check_name(struct connection *connection, const struct head *request)
{
	if (request->port && request->port != connection->port)
		return REFUSAL_MISMATCH;
	if (!*connection->host)
		return connection_name(connection, request->host);
	return streq(request->host, connection->host) ? REFUSAL_NONE : REFUSAL_MISMATCH;
}

/* From here on, each refusal is on record by the time that it is returned. */
static enum refusal reach_host(struct session *session)
{
	struct connection *connection = session->connection;
	struct stream *server = &session->server;
	enum refusal refusal = dial(connection);

	if (refusal)
		return refusal;
	server->fd = connection->server;
	if (connection->port == HTTP_PORT)
		return REFUSAL_NONE;
	server->tls = tls_towards_host(server->fd, connection->host);
	if (server->tls &&
	    tls_shake_hands(server->tls, server->fd, clock_after(HOST_HANDSHAKE_TIMEOUT)))
		return REFUSAL_NONE;
	return connection_refuse(connection,
				 server->tls && SSL_get_verify_result(server->tls) != X509_V_OK
					 ? REFUSAL_CERTIFICATE
					 : REFUSAL_BAD_ANSWER,
				 NULL, NULL);
}

/* One request, from its head to its answer. */
struct passage {
	struct session *session;
	struct asked_request asked;
	struct upload *upload;
	struct judged_request judged;
	use_list recorded;
	unsigned mintings;
	uint64_t seconds_to_wait;
};

static const struct use *first_unrecorded(const struct passage *passage)
{
	EACH(use, passage->judged.uses) {
		bool found = false;

		EACH(done, passage->recorded)
			found |= streq(done->name, use->name) &&
				 streq(done->fingerprint, use->fingerprint);
		if (!found)
			return use;
	}
	return NULL;
}

static enum refusal record_use(struct passage *passage, struct use use)
{
	struct proxy_event event = connection_event(passage->session->connection, EVENT_USE);

	event.name = use.name;
	event.fingerprint = use.fingerprint;
	event.details.with = use.with;
	*PUSH(passage->upload->arena, passage->recorded) = use;
	return link_record_use(event, &passage->seconds_to_wait);
}

static enum refusal meet_need(struct passage *passage)
{
	switch (passage->judged.need) {
	case NEED_GIT_BODY:
		return needs_read_git_body(passage->upload, &passage->asked);
	case NEED_BODY_HASH:
		return needs_hash_body(passage->upload, &passage->asked);
	case NEED_MINTING:
		return ++passage->mintings > MOST_MINTINGS ? REFUSAL_MINT
							   : needs_mint(passage->judged.credential);
	case NEED_NOTHING:
		break;
	}
	return REFUSAL_NONE;
}

/* The config can change during each wait, so the request that goes is judged after the last one. */
static enum refusal prepare(struct passage *passage)
{
	struct session *session = passage->session;
	struct judged_request *judged = &passage->judged;

	for (;;) {
		enum refusal refusal = credentials_judge_and_insert(
			passage->upload->arena, session->connection, &passage->asked, judged);

		if (refusal || (refusal = meet_need(passage)))
			return connection_refuse(session->connection, refusal, NULL,
						 judged->credential);
		if (judged->need)
			continue;

		const struct use *use = first_unrecorded(passage);

		if (session->server.fd >= 0 && !use)
			return REFUSAL_NONE;
		if ((refusal = session->server.fd < 0 ? reach_host(session)
						      : record_use(passage, *use)))
			return refusal;
	}
}

static struct outcome carry(struct passage *passage)
{
	struct session *session = passage->session;
	struct connection *connection = session->connection;
	struct judged_request *judged = &passage->judged;
	struct outcome outcome = { REFUSAL_BUSY };

	if (judged->keeps_placeholder)
		connection_refuse(connection, NOTE_PLACEHOLDER, NULL, NULL);
	if (!judged->chunks ||
	    (judged->chunks->kept = upload_reserve(passage->upload, AWS_CHUNKS_ROOM)))
		outcome = exchange_carry(connection, passage->upload, &session->server, judged);
	/* It was closing an idle connection just then, or the client had given up. */
	if (outcome.unanswered && (session->has_served || connection->has_sent_all))
		outcome.refusal = REFUSAL_NONE;
	if (outcome.refusal)
		connection_refuse(connection, outcome.refusal, NULL, NULL);
	return outcome;
}

static struct outcome serve_request(struct session *session)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct connection *connection = session->connection;
	struct head request;
	struct outcome outcome = { read_request(&arena, &session->client, &request) };
	OWNED_UPLOAD struct upload upload = upload_begin(&arena, &session->client, &request);
	struct passage passage = { session, { request }, &upload };
	const char *host = *request.host ? request.host : connection->host;

	if (outcome.refusal || (outcome.refusal = check_name(connection, &request))) {
		connection_refuse(connection, outcome.refusal, host, NULL);
	} else {
		passage.asked.git = git_request_of(&arena, request.method, request.target);
		if (!(outcome.refusal = prepare(&passage)))
			outcome = carry(&passage);
	}
	connection_end_request(connection);
	if (outcome.refusal && !outcome.answer_begun) {
		const struct refused refused = { outcome.refusal, host, connection->port };

		if (!answer_refused_push(&upload, &passage.asked, passage.judged.ref_reasons,
					 refused))
			answer_refusal(&arena, &session->client, refused, passage.seconds_to_wait);
		outcome.answer = ANSWER_WHOLE;
	}
	return outcome;
}

/* Closing on bytes that are unread would reset the connection, and lose the client its answer. */
static void linger(struct stream *client)
{
	int64_t deadline = clock_after(LINGER_TIMEOUT);

	tcp_finish(client->fd);
	while (clock_now() < deadline &&
	       fd_wait(client->fd, POLLIN, clock_after(LINGER_SILENCE)) == 0 &&
	       read(client->fd, client->data, sizeof client->data) > 0)
		continue;
}

static bool open_tls(struct session *session, const void *hello, size_t size)
{
	struct connection *connection = session->connection;
	int64_t deadline = clock_after(HEAD_TIMEOUT);

	session->client.tls = tls_towards_client(connection->client, connection->host, hello, size);
	if (session->client.tls && SSL_set_app_data(session->client.tls, connection) &&
	    tls_shake_hands(session->client.tls, connection->client, deadline))
		return true;
	if (!session->client.tls || SSL_get_app_data(session->client.tls))
		connection_refuse(connection,
				  clock_now() < deadline ? REFUSAL_UNTRUSTED : REFUSAL_STALLED,
				  NULL, NULL);
	tcp_finish(connection->client); /* after TLS's alert */
	return false;
}

void requests_serve(struct connection *connection, const void *hello, size_t size)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct session *session = arena_alloc(&arena, sizeof *session);
	struct outcome outcome = { .answer = ANSWER_WHOLE, .reusable = true };

	session->connection = connection;
	session->client.fd = connection->client;
	session->server.fd = -1;
	session->server.sent = &connection->sent;
	session->server.received = &connection->received;
	if (!hello || open_tls(session, hello, size)) {
		for (; outcome.reusable && await_first_byte(session); session->has_served = true)
			outcome = serve_request(session);
		if (outcome.answer == ANSWER_WHOLE && !connection->is_cut)
			stream_say_end(&session->client);
		/* Otherwise both sides are reset as they are closed. */
		if (outcome.answer != ANSWER_CUT && !connection->is_cut) {
			connection_finish_sending(connection);
			linger(&session->client);
		}
	}
	SSL_free(session->client.tls);
	SSL_free(session->server.tls);
}

/* It never dials, so nothing that the client sends can go anywhere. */
void requests_refuse(struct connection *connection, const char *host, const void *hello,
		     size_t size)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct stream *client = arena_alloc(&arena, sizeof *client);
	struct head request;

	client->fd = connection->client;
	client->tls = tls_towards_client(client->fd, host, hello, size);
	if (client->tls && SSL_set_app_data(client->tls, connection) &&
	    tls_shake_hands(client->tls, client->fd, clock_after(HEAD_TIMEOUT))) {
		read_request(&arena, client, &request);
		answer_refusal(&arena, client,
			       (struct refused){ REFUSAL_HOST, host, connection->port }, 0);
		stream_say_end(client);
	}
	connection_finish_sending(connection);
	linger(client);
	SSL_free(client->tls);
}
