/* Held credentials, in memory: the sandbox gets a placeholder, and the proxy the value. */
#pragma once

#include "common/wire.h"

#define MAX_HELD_SIZE (8 * KIB)
/* A shorter value is not looked for in a command, since it may be part of an ordinary word. */
#define SHORTEST_TYPED_VALUE 8

/* How many requests one user may make with a credential, in any span of that length. */
struct rate {
	uint64_t requests, per; /* 0 for no bound */
};

/*
 * The three variables of a key of AWS's. The administrator's value has them as words, in this
 * order.
 */
enum held_part { PART_WHOLE, PART_KEY_ID, PART_SECRET, PART_SESSION, PART_COUNT };

/* What the policy says of one. */
struct held {
	const char *name, *prefix;
	const char *
		source; /* the administrator's file or command; empty if the caller has the value */
	const char *scope; /* where it may go, in the form that policy/egress/rule.h reads */
	bool is_minted;	   /* `source` is a command */
	enum held_part part;
	const char *owner; /* the name under which the policy has it: for a part, the key's ID */
	struct rate rate;
};
typedef LIST(struct held) held_list;

/* Whether a value can go in a header. */
bool held_value_fits(const char *value);
const struct held *held_named(held_list list, const char *name);
/* This credential's share of what its source gave. Empty if that lacks it. */
const char *held_part_of(struct arena *arena, const struct held *held, const char *given);

#define SECRET_FILE_RULE                                                                           \
	"it must be root's alone, with mode 0600, or 0640 and the broker's group, and hold one "   \
	"line of at most 8 KiB"

struct held_value {
	const char *name, *placeholder;
	const char *value, *fingerprint; /* empty while it has yet to be minted */
	bool from_policy;
};
typedef LIST(struct held_value) held_values;

/*
 * Without a byte order mark and the white space at its ends, in place. NULL if that is empty or
 * does not fit.
 */
char *held_value_of_file(char *text, size_t size);
