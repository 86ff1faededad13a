/*
 * Only a connection's own thread closes its sockets, once it has left the list. The main thread
 * cuts one by resetting them, which also stops whatever that thread was about to write.
 */
#include "proxy/worker/connection.h"

#include "common/tcp.h"
#include "common/threads.h"
#include "proxy/channel/link.h"
#include "proxy/worker/config.h"
#include "proxy/worker/traffic.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

/* A client that has only just had its answer is likely to be sending the next request. */
#define SHORTEST_IDLE 250

static struct connection *all;
static size_t count;

struct connection *connection_open(int client, uint32_t port)
{
	HOLD(&config_mutex);
	struct connection *connection = count < MAX_CONNECTIONS ? malloc(sizeof *connection) : NULL;

	if (!connection)
		return NULL;
	*connection = (struct connection){ all, client, port, .server = -1 };
	tcp_take_up(client);
	count++;
	return all = connection;
}

static void count_traffic(struct connection *connection)
{
	traffic_add(connection->host, atomic_exchange(&connection->sent, 0),
		    atomic_exchange(&connection->received, 0));
}

void connection_close(struct connection *connection)
{
	struct connection **link = &all;

	pthread_mutex_lock(&config_mutex);
	while (*link != connection)
		link = &(*link)->next;
	*link = connection->next;
	count_traffic(connection);
	pthread_mutex_unlock(&config_mutex);

	fd_drop(&connection->server);
	fd_drop(&connection->client);

	HOLD(&config_mutex);
	count--;
	free(connection);
}

enum refusal connection_name(struct connection *connection, const char *host)
{
	HOLD(&config_mutex);
	enum refusal refusal = egress_judge_host(config.egress, host, connection->port);

	if (refusal)
		return refusal;
	snprintf(connection->host, sizeof connection->host, "%s", host);
	connection->is_spliced = connection->port != HTTP_PORT &&
				 !egress_needs_requests(config.egress, host, connection->port) &&
				 !config_holds_value_for(host, connection->port);
	return REFUSAL_NONE;
}

static enum refusal judge_request(const struct connection *connection)
{
	const struct held_request *request = &connection->request;
	const char *host = connection->host;

	EACH(name, connection->uses)
		if (!config_allows_use(*name, request))
			return REFUSAL_CUT;
	if (connection->has_other_credential && config_is_exclusive_for(host))
		return REFUSAL_OTHER_CREDENTIAL;
	return egress_judge_request(config.egress, host, connection->port, request->method,
				    request->path);
}

/*
 * A credential that comes later is no reason to cut a spliced connection: it cannot get into one.
 */
static enum refusal judge_again(const struct connection *connection)
{
	const char *host = connection->host;
	enum refusal refusal = egress_judge_host(config.egress, host, connection->port);
	struct address address;

	if (refusal)
		return refusal;
	if (!connection->address_is_public && address_parse(connection->address, &address) &&
	    !egress_opens_address(config.egress, host, connection->port, &address))
		return REFUSAL_ADDRESS;
	if (connection->is_spliced &&
	    (egress_needs_requests(config.egress, host, connection->port) ||
	     (config_holds_value_for(host, connection->port) && config_is_exclusive_for(host))))
		return REFUSAL_CUT;
	return connection->request.method ? judge_request(connection) : REFUSAL_NONE;
}

enum refusal connection_join(struct connection *connection, int server, const char *address,
			     bool is_public)
{
	HOLD(&config_mutex);
	tcp_take_up(connection->server = server);
	snprintf(connection->address, sizeof connection->address, "%s", address);
	connection->address_is_public = is_public;
	return connection->is_cut ? REFUSAL_CUT : judge_again(connection);
}

void connection_end_request(struct connection *connection)
{
	HOLD(&config_mutex);
	connection->request = (struct held_request){ 0 };
	connection->uses = (strings){ 0 };
}

struct proxy_event connection_event(const struct connection *connection, enum event_kind kind)
{
	const struct git_request *git = &connection->request.git;

	return (struct proxy_event){
		.kind = kind,
		.host = connection->host,
		.address = connection->address,
		.port = connection->port,
		.method = connection->request.method,
		.path = connection->request.path,
		.details = { .repo = kind == EVENT_USE ? git->repo : NULL,
			     .refs = kind == EVENT_USE ? git->refs : (ref_changes){ 0 },
			     .has_unread_refs = git_request_hides_refs(git) }
	};
}

static struct proxy_event refusal_of(const struct connection *connection, enum refusal why,
				     const char *credential)
{
	struct proxy_event event =
		connection_event(connection, credential ? EVENT_USE : EVENT_CONNECT);

	event.refusal = why;
	event.name = credential;
	return event;
}

enum refusal connection_refuse(struct connection *connection, enum refusal why, const char *host,
			       const char *credential)
{
	struct proxy_event event = refusal_of(connection, why, credential);

	if (host)
		event.host = host;
	return connection->is_cut ? why : link_report(event);
}

static void cut(struct connection *connection)
{
	connection->is_cut = true;
	tcp_reset(connection->server);
	tcp_reset(connection->client);
}

/* After a cut, the thread that reads a socket may find what looks like an end. */
void connection_pass_end(const struct connection *connection, int to)
{
	if (!connection->is_cut)
		tcp_finish(to);
}

void connection_finish_sending(struct connection *connection)
{
	connection_pass_end(connection, connection->server);
	connection->has_sent_all = true;
}

bool connections_are_full(void)
{
	HOLD(&config_mutex);
	return count == MAX_CONNECTIONS;
}

/* One between requests ends as it would if the host closed it: its thread finds the client gone. */
void connections_evict(void)
{
	struct connection *oldest = NULL;
	int64_t since = clock_now() - SHORTEST_IDLE;

	HOLD(&config_mutex);
	for (struct connection *connection = all; connection; connection = connection->next) {
		int64_t own = connection->idle_since;

		if (own && own < since) {
			oldest = connection;
			since = own;
		}
	}
	if (!oldest || !atomic_exchange(&oldest->idle_since, 0))
		return;
	if (oldest->has_sent_all)
		tcp_reset(oldest->client);
	else
		shutdown(oldest->client, SHUT_RD);
}

bool connections_owe(void)
{
	HOLD(&config_mutex);
	for (const struct connection *connection = all; connection; connection = connection->next)
		if (!connection->has_sent_all && !connection->is_cut)
			return true;
	return false;
}

void connections_cut_owing(void)
{
	HOLD(&config_mutex);
	for (struct connection *connection = all; connection; connection = connection->next) {
		if (!connection->has_sent_all && !connection->is_cut) {
			link_report(refusal_of(connection, REFUSAL_UNSENT, NULL));
			cut(connection);
		}
	}
}

void connections_judge_again(void)
{
	HOLD(&config_mutex);
	for (struct connection *connection = all; connection; connection = connection->next) {
		enum refusal refusal = *connection->host && !connection->is_cut
					       ? judge_again(connection)
					       : REFUSAL_NONE;

		if (refusal) {
			link_report(refusal_of(connection, refusal, NULL));
			cut(connection);
		}
	}
}

void connections_count_traffic(void)
{
	HOLD(&config_mutex);
	for (struct connection *connection = all; connection; connection = connection->next)
		count_traffic(connection);
}
