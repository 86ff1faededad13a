/* One line of a log, with its commonest members found. */
#pragma once

#include "common/scan.h"
#include "launcher/audit/log/files.h"

enum member {
	R_SEQ,
	R_TIME,
	R_EVENT,
	R_DECISION,
	R_UID,
	R_USER,
	R_PID,
	R_PROFILE,
	R_SANDBOX,
	R_SANDBOX_ID,
	R_IMAGE,
	R_NETWORK,
	R_MOUNTS,
	R_ARGV,
	R_ENV,
	R_REASON,
	R_MESSAGE,
	R_CAUSE,
	R_STATUS,
	R_COUNT,
	R_PREV,
	R_HOST,
	R_NAME,
	R_HIDDEN,
	R_CUT,
	R_ARGV_TRUNCATED,
	R_REQUEST_SEQ,
	R_FINGERPRINT_KEY,
	R_BUILTIN,
	R_LINKS,
	R_PORTS,
	R_AS_USER,
	R_ALLOCATION,
	R_DEVICES,
	R_SECRETS,
	R_UNGUARDED,
	R_SEARCH_STOPPED_SHORT,
	R_GUARD_STOPPED_SHORT,
	R_JOINS,
	R_KEPT,
	R_HEALTH_CHECK,
	R_PARENT,
	R_WITH,
	R_REPO,
	R_REFS,
	R_MEMBERS
};

struct record {
	const struct machine *machine;
	const char *file;
	bool is_archived; /* its file lies in another directory than the live one */
	uint64_t line_number;
	struct slice line; /* without its newline */
	bool damaged;	   /* it is no record, and has no members */
	bool unterminated; /* the file ends in the middle of it */
	struct slice members[R_MEMBERS];
	struct arena *arena; /* freed after this record */
};

#define RECORD_HAS(record, member) ((record)->members[member].size != 0)
#define RECORD_TEXT(record, member) slice_text((record)->arena, (record)->members[member])
#define RECORD_NUMBER(record, member) slice_number((record)->members[member])
#define RECORD_IS(record, member, word) slice_is((record)->members[member], word)

/* Fills in `line`, `damaged` and the members. */
void record_parse(struct record *record, struct slice line);
/* For the rarer members, which cost another pass over the line. */
const char *record_text_of(const struct record *record, const char *key);
uint64_t record_number_of(const struct record *record, const char *key);
