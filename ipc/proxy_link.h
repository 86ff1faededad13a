/*
 * The broker's conversation with one sandbox's gangway-proxy-link, in HELPER_VERSION. Each config
 * holds all that the link needs, so one that was started again lacks only the values that callers
 * gave. The link opens nothing itself: it asks the broker, which binds each request to the sandbox.
 */
#pragma once

#include "audit/redact/fingerprint.h"
#include "ipc/helpers.h"
#include "ipc/proxy.h"
#include "policy/codec.h"

enum link_frame {
	/* From the broker, each with a `struct link_config`. */
	LINK_CONFIG = 1, /* the first has a channel to the guest, if that binds the listeners */
	/* These five come with a channel, for one answer of the same type. */
	LINK_BEFORE, /* a command begins; back, whether the proxy is ready */
	LINK_AFTER,  /* a command has ended; back, a refused_list */
	LINK_END,    /* the sandbox has ended; back, all refusals, once its records are written */

	LINK_REFUSALS, /* back, all refusals so far */
	LINK_VALUE, /* back, the value of `wanted` or an empty text, for a child of the sandbox */
	/* From the link. The broker answers with the two sockets of PROXY_ATTACH, or with none. */
	LINK_ATTACH,
	/*
	 * From the link: struct listener. The broker repeats it, with the socket if there is one.
	 */
	LINK_LISTEN,

	/* From the link, one at a time. The broker answers each with LINK_DONE. */
	LINK_COMMIT, /* proxy events that must be on disk before the proxy goes on */
	LINK_NOTE,   /* a proxy event that tells of what has happened anyway */
	LINK_DENIAL, /* the same, at the cost of the owner's budget for denials */
	LINK_FILE,   /* struct link_file */
	LINK_LOST,   /* the names of the held credentials that have no value */
	LINK_DONE,   /* struct link_done */
	LINK_RATE,   /* a credential's name: a request with it is to be counted */

	/* From the link: a credential's name. The broker repeats it, with a socket from the minter
	   if that runs. */
	LINK_MINT,
};

#define MAX_FROM_LINK (MAX_FROM_PROXY + MIB)
#define MAX_EVENTS_AT_ONCE 100

struct link_config {
	strings egress;
	strings on_request;	   /* the patterns of hosts that can be allowed */
	const char *advice;	   /* as in `struct refused` */
	approval_list approvals;   /* in force; the link lets each lapse */
	held_list held;		   /* the profile's */
	strings credentials;	   /* the names that the sandbox has been given */
	held_values values;	   /* that come with this command, from its caller */
	held_values policy_values; /* the administrator's, for the names in `credentials`. Minted
				      ones are empty */
	strings given;		   /* the held names that come with this command */
	strings repos;		   /* the sandbox's */
	uint64_t policy_serial;	   /* changes with each reload */
	/* For the values that a worker gives back, since the key may have been replaced. */
	uint8_t fingerprint_key[FINGERPRINT_KEY_SIZE];
	uint32_t guest_version;
	int64_t created; /* changes when a spare is taken */
	bool on_record;	 /* otherwise it is a spare, which no later broker will know of */

	/* For LINK_AFTER. */
	int64_t since;	    /* when the command began */
	bool is_last;	    /* it is that of a `run`, whose sandbox ends with it */
	struct pair wanted; /* for LINK_VALUE: a name and a placeholder */
};

struct link_done {
	struct problem problem;	  /* ERROR_NONE if all went well */
	uint32_t seconds_to_wait; /* for LINK_RATE: 0 if it has been counted */
};

/* A file for the sandbox's directory. */
struct link_file {
	const char *name; /* one of PROXY_FILE_NAMES, or GUEST_JAVA_FILE */
	struct bytes content;
};

static inline void link_config_wire(struct wire *wire, struct link_config *config)
{
	wire_strings(wire, &config->egress);
	wire_strings(wire, &config->on_request);
	wire_string(wire, &config->advice);
	WIRE_LIST(wire, config->approvals, MAX_APPROVALS, approval_wire);
	policy_wire_held(wire, &config->held);
	wire_strings(wire, &config->credentials);
	proxy_wire_values(wire, &config->values);
	proxy_wire_values(wire, &config->policy_values);
	wire_strings(wire, &config->given);
	wire_strings(wire, &config->repos);
	wire_u64(wire, &config->policy_serial);
	wire_as_it_is(wire, config->fingerprint_key, sizeof config->fingerprint_key);
	wire_u32(wire, &config->guest_version);
	wire_i64(wire, &config->created);
	wire_bool(wire, &config->on_record);
	wire_i64(wire, &config->since);
	wire_bool(wire, &config->is_last);
	wire_pair(wire, &config->wanted);
}

static inline void link_done_wire(struct wire *wire, struct link_done *done)
{
	problem_wire(wire, &done->problem);
	wire_u32(wire, &done->seconds_to_wait);
}

static inline void link_file_wire(struct wire *wire, struct link_file *file)
{
	wire_string(wire, &file->name);
	wire_bytes(wire, &file->content);
}
