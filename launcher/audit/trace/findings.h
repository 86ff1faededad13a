/*
 * Where one value has been. Each finding is a JSON object in a spool; gangway-audit(5) has its
 * members.
 */
#pragma once

#include "launcher/audit/live.h"
#include "launcher/audit/review.h"
#include "launcher/audit/trace/spool.h"

/* An exposure's member that holds the first place of its commands, in a spool of their own. */
#define COMMANDS_PLACE "commands_place"

enum finding_kind {
	FOUND_EXPOSED,
	FOUND_HELD,
	FOUND_TYPED,
	FOUND_SAVED,
	FOUND_STORED,
	FOUND_DEPARTED,
	FINDING_KINDS
};

struct findings {
	const char *value; /* to look for in clear, or NULL */
	strings fingerprints;
	uint64_t most, most_commands; /* to keep of each kind, and of each exposure's commands */

	struct slice plain; /* the longest part of the value that JSON spells as it is */
	struct live_table live;
	uint64_t counts[FINDING_KINDS];
	struct spool_list kept[FINDING_KINDS];
	json *users;	 /* the summary, by name */
	json *images;	 /* that may hold it, by machine and ID */
	int image_count; /* of those, once it is finished */
	json *stores;	 /* by key: the finding of each that may hold it, and is not removed */
};

void findings_begin(struct findings *findings);
void findings_add(struct findings *findings, const struct record *record);
void findings_finish(struct findings *findings);
