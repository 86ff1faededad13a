/*
 * The conversation with the proxy. The broker connects to the proxy's socket and attaches a
 * sandbox, with one socket for its dialer and one for its worker. gangway-proxy-link does the rest.
 * The proxy outlives a restart of the broker, so this has a version of its own.
 */
#pragma once

#include "common/frame.h"
#include "ipc/guest_network.h"
#include "model/git.h"
#include "model/held.h"
#include "model/placeholder.h"
#include "model/refusal.h"

#define PROXY_VERSION 1
#define MAX_TO_PROXY (16 * MIB)
#define MAX_FROM_PROXY (4 * MIB)

/* The order of the sockets in PROXY_ATTACH. */
enum proxy_role { ROLE_DIALER, ROLE_WORKER, ROLE_COUNT };

enum proxy_frame {
	PROXY_ATTACH = 1, /* to the proxy's socket, with those two */
	PROXY_CONFIG,	  /* to both; the dialer's copy has no credentials */
	PROXY_LISTEN,	  /* from the worker, and back with the socket if there is one */
	PROXY_FILE,	  /* from the worker: a name and a text, for the sandbox to read */
	PROXY_READY,	  /* from the worker: the serial of the config that it now serves */
	PROXY_EVENT,	  /* from both; one that allows something gets a PROXY_ANSWER */
	PROXY_ANSWER,
	PROXY_FINISH,  /* to both: the sandbox has ended */
	PROXY_DIAL,    /* from the worker to its dialer, which answers with a socket */
	PROXY_WELCOME, /* to the worker, first: the seed of its authority */
	PROXY_VALUES,  /* its answer: the caller's values that it has from an earlier proxy link */
	PROXY_DRAIN,   /* to the worker: how long it has to pass on what the sandbox has sent; and
			   back, with no body, once it has */
};

/* The files that a worker gives its sandbox. */
#define PROXY_FILE_NAMES GUEST_CA_FILE, GUEST_BUNDLE_FILE, GUEST_HELD_FILE

/* The same for each of a sandbox's workers, so that programs go on trusting the next one. */
struct authority_seed {
	uint8_t bytes[32];
};

struct proxy_attach {
	const char *sandbox; /* the short id */
	int64_t left;	     /* of its lifetime, after which its processes end by themselves */
};

struct proxy_config {
	uint32_t serial;
	strings egress;
	held_list held; /* those that the sandbox has been given; with no name, exclusive ones that
			   it has not */
	held_values values; /* added to those that the worker has */
	uint32_t address;   /* of the resolver. Every listener is in its /16 */
	strings on_request; /* patterns. The worker tells a client how such a host can be allowed */
	const char *advice; /* as in `struct refused` */
	strings repos;	    /* the sandbox's */
	bool lacks_details; /* its link is of 0.2.0, and takes no event that has them */
	strings minted;	    /* the names of those that are */
};

enum event_kind {
	EVENT_CONNECT,
	EVENT_USE,
	EVENT_TRAFFIC, /* bytes since the host's last such event */
	EVENT_UNTOLD,  /* a count of refusals that came while there was no link */
	EVENT_LOOKUP,  /* of a name that a wildcard allows, and so of the sandbox's own choosing */
	EVENT_LOST, /* only from the proxy link: the proxy has failed, and may have left some untold
		     */
	/* From the worker, a wish for a value. The record of one that was made is the proxy link's.
	 */
	EVENT_MINT,
	EVENT_KINDS,
};

/* What few events have. */
struct event_details {
	pairs with; /* the names and fingerprints of the other parts of a key */
	const char *repo;
	ref_changes refs;
	bool has_unread_refs;
	int64_t expires; /* of a minted value, on the wall clock; 0 for never */
};

/* Also a PROXY_DIAL, and the answer to either, which has the same `id`. */
struct proxy_event {
	uint32_t id;
	enum event_kind kind;
	enum refusal refusal; /* REFUSAL_NONE if it is allowed */
	const char *host, *address;
	uint32_t port;
	bool address_is_public;
	const char *name, *fingerprint; /* of a credential */
	const char *method, *path;
	uint64_t sent, received;
	uint64_t count; /* in an answer of REFUSAL_RATE: the seconds to wait */
	struct event_details details;
};

void proxy_wire_attach(struct wire *wire, struct proxy_attach *attach);
void proxy_wire_seed(struct wire *wire, struct authority_seed *seed);
void proxy_wire_values(struct wire *wire, held_values *values);
void proxy_wire_config(struct wire *wire, struct proxy_config *config);
void proxy_wire_listener(struct wire *wire, struct listener *listener);
/* For a frame that has one event. Its details are left out if it has none. */
void proxy_wire_event(struct wire *wire, struct proxy_event *event);
/* For the formatter, which gets one after another. */
void proxy_wire_whole_event(struct wire *wire, struct proxy_event *event);
