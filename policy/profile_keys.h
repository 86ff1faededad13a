/* A row of profile_table.h, as gangway-config, `policy show` and `policy diff` walk it. */
#pragma once

#include "model/addresses.h"
#include "policy/policy.h"

#define MOST_SPARES 8

/* Each walker has a switch over these with no default. The comment gives the member's type. */
enum key_type {
	KEY_TEXT,	  /* const char * */
	KEY_TEXTS,	  /* strings */
	KEY_CHOICE,	  /* bool: whether it is the second of `words` */
	KEY_WORD,	  /* an enum: its place in `words`, of which only the last allows more */
	KEY_BOOL,	  /* bool */
	KEY_PERMIT,	  /* bool, where true allows more */
	KEY_OFFER,	  /* bool, where true allows more, and false is not shown */
	KEY_DEMAND,	  /* bool, where true allows less, and false is not shown */
	KEY_CAPABILITIES, /* uint64_t, a mask */
	KEY_LIMIT,	  /* uint64_t */
	KEY_TMPFS,	  /* tmpfs_list */
	KEY_PAIRS,	  /* pairs */
	KEY_MOUNTS,	  /* mount_rules */
	KEY_EGRESS,	  /* strings */
	KEY_HELD,	  /* held_list */
	KEY_QUOTA,	  /* struct storage_quota */
	KEY_COUNT,	  /* uint64_t, up to `most` */
	KEY_RETENTION,	  /* struct retention */
	KEY_ON_REQUEST,	  /* struct on_request */
};

/* What a text must look like. Only gangway-config has the checks. */
enum key_form {
	FORM_ANY,
	FORM_IMAGE,
	FORM_CAPABILITY,
	FORM_VARIABLE,
	FORM_VARIABLE_OR_PATTERN,
	FORM_CREDENTIAL,
	FORM_PATH,
	FORM_DIRECTORY,
	FORM_DEVICE,
};

struct profile_key {
	size_t offset;
	const char *section, *name; /* the section is "" for a key of the profile itself */
	enum key_type type;
	enum key_form form;
	const char *allows;	  /* how `policy diff` words it; with NULL, it says "changed" */
	const char *const *words; /* the only values; in a list, the first given is the default */
	enum limit limit;
	bool required;
	uint64_t most;
};

/* In the order of the manual, and ended by a row with no name. */
extern const struct profile_key profile_keys[];

static inline void *profile_member(const struct profile *profile, const struct profile_key *key)
{
	return (char *)profile + key->offset;
}
