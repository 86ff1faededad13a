/* Most records make way for later ones, so a line is only copied, and put in words at the end. */
#include "launcher/audit/report/rows.h"

#include "launcher/audit/held.h"

#include <stdio.h>

#define BYTES_OF_A_KIND (3 * MIB)
#define LONGEST_LIST 1000

static const char *const kind_names[ROW_KINDS] = { "refusals", "marked records",
						   "credential forwards", "connections",
						   "other records" };

static const char *const traffic_keys[] = { "port", "sent", "received", NULL };

struct row {
	const struct machine *machine;
	char network[8], cause[24], limit[8];
	int status; /* -1 until its exit has come */
	size_t size;
	char line[];
};

static enum row_kind kind_of(const struct record *record, bool gave_credentials)
{
	if (RECORD_IS(record, R_DECISION, "deny"))
		return ROW_DENIAL;
	/* What happened to the log and the broker has no user. Checkpoints are routine. */
	if (RECORD_HAS(record, R_HIDDEN) || record_is_cut(record) ||
	    RECORD_IS(record, R_EVENT, "prune") || RECORD_IS(record, R_EVENT, "trace") ||
	    (!RECORD_HAS(record, R_USER) && !RECORD_IS(record, R_EVENT, "checkpoint") &&
	     !RECORD_IS(record, R_EVENT, "log-rotated")))
		return ROW_MARKED;
	return gave_credentials || record_image_credentials(record).n ||
			       record_is_minting(record) || RECORD_HAS(record, R_REFS)
		       ? ROW_CREDENTIAL
	       : RECORD_HAS(record, R_HOST) ? ROW_TRAFFIC
					    : ROW_OTHER;
}

uint64_t rows_add(struct rows *rows, const struct record *record,
		  const struct live_sandbox *sandbox, bool gave_credentials)
{
	enum row_kind kind = kind_of(record, gave_credentials);
	struct ring *ring = &rows->rings[kind];

	ring->most_bytes = (kind == ROW_OTHER ? 2 : 1) * BYTES_OF_A_KIND;

	struct row *row = ring_add(ring, sizeof *row + record->line.size);

	*row = (struct row){ record->machine, .status = -1, .size = record->line.size };
	snprintf(row->network, sizeof row->network, "%s", sandbox ? sandbox->network : "");
	memcpy(row->line, record->line.at, record->line.size);
	return ring->count * ROW_KINDS + kind;
}

void rows_set_exit(struct rows *rows, uint64_t handle, const struct record *exit)
{
	struct row *row = ring_get(&rows->rings[handle % ROW_KINDS], handle / ROW_KINDS - 1);

	if (!row)
		return;
	row->status = (int)(RECORD_NUMBER(exit, R_STATUS) & 0xffff);
	snprintf(row->cause, sizeof row->cause, "%s", RECORD_TEXT(exit, R_CAUSE));
	if (row->status)
		snprintf(row->limit, sizeof row->limit, "%s", record_text_of(exit, "limit"));
}

json *rows_counts(const struct rows *rows)
{
	json *counts = json_object_new_array();

	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
		json *entry = json_add_object(counts, NULL);

		json_add_text(entry, "kind", kind_names[kind]);
		json_add_number(entry, "count", rows->rings[kind].count);
		json_add_number(entry, "held", rows->rings[kind].count - rows->rings[kind].first);
	}
	return counts;
}

static void add_result(json *object, const struct row *row, const struct record *record)
{
	bool awaits_exit = RECORD_IS(record, R_DECISION, "allow") && RECORD_HAS(record, R_ARGV);

	if (row->status >= 0 || RECORD_HAS(record, R_STATUS))
		json_add_number(object, "status",
				row->status >= 0 ? (uint64_t)row->status
						 : RECORD_NUMBER(record, R_STATUS));
	if (row->status >= 0)
		json_add_text(object, "result",
			      arena_format(record->arena, "%s %d%s%s", row->cause, row->status,
					   *row->limit ? ", at the limit on " : "", row->limit));
	else if (awaits_exit)
		json_add_text(object, "result",
			      slice_member(record->line, "detached").size ? "detached"
									  : "no exit on record");
	else
		json_add_text(object, "result", record_result(record));
}

static json *row_json(struct arena *arena, const struct row *row)
{
	struct record record = { row->machine, .arena = arena };
	json *object = json_object_new_object();

	record_parse(&record, (struct slice){ row->line, row->size });

	const struct pair members[] = {
		{ "machine", row->machine->is_one_of_several ? row->machine->name : "" },
		{ "time", RECORD_TEXT(&record, R_TIME) },
		{ "event", RECORD_TEXT(&record, R_EVENT) },
		{ "user", record_user(&record) },
		{ "sandbox", RECORD_TEXT(&record, R_SANDBOX) },
		{ "id", RECORD_TEXT(&record, R_SANDBOX_ID) },
		{ "image", RECORD_HAS(&record, R_NETWORK) || RECORD_HAS(&record, R_REASON) ||
					   record_image_credentials(&record).n ||
					   RECORD_IS(&record, R_EVENT, "pull") ||
					   RECORD_IS(&record, R_EVENT, "spare") ||
					   RECORD_IS(&record, R_EVENT, "survey")
				   ? RECORD_TEXT(&record, R_IMAGE)
				   : "" },
		{ "network", row->network },
		{ "host", RECORD_TEXT(&record, R_HOST) },
		{ "reason", RECORD_TEXT(&record, R_REASON) },
		{ "rule", RECORD_HAS(&record, R_REASON) ? record_text_of(&record, "rule") : "" },
		{ "given", shortened(arena, record_given(&record), LONGEST_LIST) },
		{ "may_hold",
		  shortened(arena, strings_join(arena, record_image_credentials(&record), ","),
			    LONGEST_LIST) },
		{ "not_given", record_refused(&record) },
		{ "message", record_message(&record) },
		{ "notes", record_notes(&record) },
		{ "command", record_command(&record) },
	};

	json_add_number(object, "seq", RECORD_NUMBER(&record, R_SEQ));
	for (size_t i = 0; i < ARRAY_LEN(members); i++)
		if (*members[i].value)
			json_add_text(object, members[i].name,
				      text_printable(arena, members[i].value));
	for (const char *const *key = traffic_keys; *key && RECORD_HAS(&record, R_HOST); key++)
		if (record_number_of(&record, *key))
			json_add_number(object, *key, record_number_of(&record, *key));
	add_result(object, row, &record);
	return object;
}

void rows_each(const struct rows *rows, void (*take)(void *context, json *row), void *context)
{
	for (const struct ring *ring = rows->rings; ring < rows->rings + ROW_KINDS; ring++) {
		for (uint64_t number = ring->first; number < ring->count; number++) {
			OWNED_ARENA struct arena arena = { 0 };
			OWNED_JSON json *row = row_json(&arena, ring_get(ring, number));

			take(context, row);
		}
	}
}
