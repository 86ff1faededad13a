/* Held credentials, in memory: the sandbox gets a placeholder, and the proxy the value. */
#pragma once

#include "common/wire.h"

#define MAX_HELD_SIZE (8 * KIB)
/* A shorter value is not looked for in a command, since it may be part of an ordinary word. */
#define SHORTEST_TYPED_VALUE 8

/* What the policy says of one. */
struct held {
	const char *name, *prefix;
	const char *file;  /* the administrator's value; empty if the caller gives one */
	const char *scope; /* where it may go, in the form that policy/egress/rule.h reads */
};
typedef LIST(struct held) held_list;

/* Whether a value can go in a header. */
bool held_value_fits(const char *value);
const struct held *held_named(held_list list, const char *name);

#define SECRET_FILE_RULE                                                                           \
	"it must be root's alone, with mode 0600, or 0640 and the broker's group, and hold one "   \
	"line of at most 8 KiB"

struct held_value {
	const char *name, *placeholder, *value, *fingerprint;
	bool from_file;
};
typedef LIST(struct held_value) held_values;

/*
 * Without a byte order mark and the white space at its ends, in place. NULL if that is empty or
 * does not fit.
 */
char *held_value_of_file(char *text, size_t size);
