/* The open connections, kept so that a new config can reach each of them at once. */
#pragma once

#include "ipc/proxy.h"
#include "policy/egress/address.h"
#include "policy/egress/held.h"

#define MAX_CONNECTIONS 1024

/* A client has this long for its ClientHello, its handshake, and each request's head. */
#define HEAD_TIMEOUT (10 * SECOND)
/* With no byte moved, while a request's body is owed or one side has finished sending. */
#define STALL_TIMEOUT (2 * MINUTE)

struct connection {
	struct connection *next;
	int client;
	uint32_t port;
	_Atomic uint64_t sent, received; /* to and from the host, and not yet counted */

	/* Its own thread changes these, under `config_mutex`. */
	char host[MAX_HOST_LENGTH + 1]; /* empty until it is allowed */
	bool is_spliced;		/* its bytes pass unread */
	int server;
	char address[ADDRESS_TEXT_SIZE]; /* empty where the site's own proxy looked the name up */
	bool address_is_public;
	struct held_request request; /* the one under way; without one, it has no method */
	strings uses;		     /* the credentials in that request */
	bool has_other_credential;

	_Atomic bool is_cut;	   /* by the main thread, which has told of that */
	_Atomic bool has_sent_all; /* the client's end has been passed on to the host */
	/* Since when it waits between requests, or with its client finished; otherwise 0. */
	_Atomic int64_t idle_since;
};

/* NULL if there are too many. Otherwise it owns `client`. */
struct connection *connection_open(int client, uint32_t port);
void connection_close(struct connection *connection);

/* Judges the name, and takes it as the connection's one host. Sets `is_spliced`. */
enum refusal connection_name(struct connection *connection, const char *host);
/* Takes a dialed socket over, unless a new config has meanwhile ruled it out. */
enum refusal connection_join(struct connection *connection, int server, const char *address,
			     bool is_public);
void connection_end_request(struct connection *connection);
/* What is known of it, with the request under way. */
struct proxy_event connection_event(const struct connection *connection, enum event_kind kind);
/* Puts it on record, with the request under way. `host` and `credential` may be NULL. */
enum refusal connection_refuse(struct connection *connection, enum refusal why, const char *host,
			       const char *credential);

/* For its own thread: says "no more" to its client or its server, unless it has been cut. */
void connection_pass_end(const struct connection *connection, int to);
/* Tells the host that the client has sent all. */
void connection_finish_sending(struct connection *connection);

/* For the main thread. */
bool connections_are_full(void);
/*
 * Ends the one that has been idle longest, if any has for a while. Its thread gives the place up.
 */
void connections_evict(void);
/* Whether a host has yet to get something that a client has sent, or may still send. */
bool connections_owe(void);
/* Cuts the connections that owe their host something, and tells of each. */
void connections_cut_owing(void);
void connections_judge_again(void);
void connections_count_traffic(void);
