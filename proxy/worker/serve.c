/*
 * Port 80 is read as HTTP. On 443, TLS is opened only if a rule or a held credential needs the
 * requests, and on another port only for a held credential. All else is relayed.
 */
#include "proxy/worker/serve.h"

#include "common/tcp.h"
#include "common/threads.h"
#include "proxy/channel/link.h"
#include "proxy/parse/hello.h"
#include "proxy/worker/config.h"
#include "proxy/worker/dial.h"
#include "proxy/worker/relay.h"
#include "proxy/worker/requests.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* A hello of the largest size, even if it comes in many records. */
#define HELLO_ROOM (2 * MAX_HELLO_SIZE)

/* False if the client went, or said nothing at all, as one does that connects ahead of need. */
static bool await_hello(int client, uint8_t *data, size_t *size, char *host, enum refusal *refusal)
{
	int64_t deadline = clock_after(HEAD_TIMEOUT);
	enum reading reading = READ_MORE;

	while (reading == READ_MORE && *size < HELLO_ROOM) {
		if (clock_now() >= deadline || fd_wait(client, POLLIN, deadline) < 0) {
			*refusal = REFUSAL_STALLED;
			return *size > 0;
		}

		ssize_t n = read(client, data + *size, HELLO_ROOM - *size);

		if (n == 0 || (n < 0 && errno != EAGAIN))
			return false;
		*size += n < 0 ? 0 : (size_t)n;
		reading = hello_read(data, *size, host);
	}
	*refusal = reading == READ_DONE ? REFUSAL_NONE : REFUSAL_MALFORMED;
	return true;
}

/* On a port other than 443, the address that was dialed has named the host already. */
static enum refusal take_name(struct connection *connection, const char *host)
{
	if (!*connection->host)
		return connection_name(connection, host);
	return streq(host, connection->host) ? REFUSAL_NONE : REFUSAL_MISMATCH;
}

static void serve_tls(struct connection *connection)
{
	static const uint8_t access_denied[] = { 21, 3, 3, 0, 2, 2, 49 }; /* a fatal alert */
	OWNED_ARENA struct arena arena = { 0 };
	char host[MAX_HOST_LENGTH + 1] = "";
	uint8_t hello[HELLO_ROOM];
	enum refusal refusal;
	size_t size = 0;

	if (!await_hello(connection->client, hello, &size, host, &refusal))
		return;
	if (refusal)
		connection_refuse(connection, refusal, NULL, NULL);
	else if ((refusal = take_name(connection, host)))
		connection_refuse(connection, refusal, host, NULL);
	else if (!connection->is_spliced)
		requests_serve(connection, hello, size);
	else if (!(refusal = dial(connection)))
		relay(connection, hello, size);
	if (config_advice(&arena, refusal, host)) {
		requests_refuse(connection, host, hello, size);
	} else if (refusal) {
		send(connection->client, access_denied, sizeof access_denied, MSG_DONTWAIT);
		tcp_finish(connection->client);
	}
}

static void *serve(void *argument)
{
	struct connection *connection = argument;

	if (connection->port == HTTP_PORT)
		requests_serve(connection, NULL, 0);
	else if (connection->port == TLS_PORT || !connection->is_spliced)
		serve_tls(connection);
	else if (!dial(connection))
		relay(connection, NULL, 0);
	connection_close(connection);
	return NULL;
}

void serve_client(int client, const char *host, uint32_t port)
{
	struct connection *connection = client < 0 ? NULL : connection_open(client, port);
	enum refusal refusal = REFUSAL_NONE;

	if (client < 0)
		return;
	if (connection && port != HTTP_PORT && port != TLS_PORT)
		refusal = connection_name(connection, host);
	if (connection && !refusal && thread_start(serve, connection))
		return;
	link_report((struct proxy_event){
		.refusal = refusal ? refusal : REFUSAL_CROWDED, .host = host, .port = port });
	if (connection) {
		connection_close(connection);
	} else {
		tcp_reset(client);
		close(client);
	}
}
