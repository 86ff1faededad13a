#include "launcher/audit/trace/coverage.h"

#include <inttypes.h>
#include <stdio.h>

#define TIME_ROOM 32
#define MOST_GAPS_OF_A_MACHINE 20

#define NEVER_COVERED                                                                              \
	"stdin, output, and files other than those that are searched for secrets; a value that "   \
	"was encoded, split or made "                                                              \
	"inside a sandbox; machines whose logs were not given; and all outside Gangway"

struct machine_coverage {
	uint64_t records, first_seq, last_seq;
	char first[TIME_ROOM], last[TIME_ROOM];
	uint64_t damaged, cut, withheld, unwritten, unsearched, gaps;
	bool knows_typed_values;

	/* The run of records under one fingerprint key. */
	const char *key;
	char key_from[TIME_ROOM];
	uint64_t keyed_requests, early_requests;
};

struct coverage coverage_new(machines all, strings key_ids)
{
	return (struct coverage){ all, key_ids,
				  arena_alloc(memory, all.n * sizeof(struct machine_coverage)) };
}

static void add_gap(struct coverage *coverage, const struct machine *machine, const char *text)
{
	strings_add(memory, &coverage->gaps,
		    machine->is_one_of_several ? format("on %s, %s", machine->name, text)
					       : arena_string(memory, text));
}

/* A log can be damaged in any number of places. */
static void add_repeatable_gap(struct coverage *coverage, const struct machine *machine,
			       const char *text)
{
	uint64_t count = ++coverage->each[machine->number].gaps;

	if (count <= MOST_GAPS_OF_A_MACHINE)
		add_gap(coverage, machine,
			count < MOST_GAPS_OF_A_MACHINE ? text : "further stretches like these");
}

static void end_key(struct coverage *coverage, const struct machine *machine, struct arena *arena,
		    const char *until)
{
	struct machine_coverage *own = &coverage->each[machine->number];

	if (own->keyed_requests && !(own->key && strings_have(coverage->key_ids, own->key))) {
		add_repeatable_gap(
			coverage, machine,
			arena_format(arena,
				     "all from %s to %s UTC, %s; see \"KEYS\" in gangwayd(8)",
				     short_time(arena, own->key_from), short_time(arena, until),
				     own->key ? arena_format(arena,
							     "which is under the fingerprint key "
							     "%.16s, and this broker lacks that",
							     own->key)
					      : "unless its fingerprint key, which the log does "
						"not name, is one that this broker has"));
		if (!coverage->blind_until || strcmp(until, coverage->blind_until) > 0)
			coverage->blind_until = arena_string(memory, until);
	}
	own->keyed_requests = 0;
	snprintf(own->key_from, sizeof own->key_from, "%s", until);
}

/* The first release named no key. Its records are under the one that the next release found. */
static void follow_key(struct coverage *coverage, const struct record *record)
{
	struct machine_coverage *own = &coverage->each[record->machine->number];
	const char *now = RECORD_TEXT(record, R_FINGERPRINT_KEY);
	bool changes = (RECORD_IS(record, R_EVENT, "key-replaced") ||
			RECORD_IS(record, R_EVENT, "key-shared")) &&
		       streq(record_text_of(record, "key"), "fingerprint");

	/* Several keys that are replaced at one start all have the new id on their records. */
	if (!changes && RECORD_IS(record, R_EVENT, "key-replaced") && !own->key)
		return;
	if (changes && !own->key && *record_text_of(record, "previous_key"))
		own->key = arena_string(memory, record_text_of(record, "previous_key"));
	if (changes || (own->key && !streq(own->key, now)))
		end_key(coverage, record->machine, record->arena, RECORD_TEXT(record, R_TIME));
	if (!own->key || !streq(own->key, now))
		own->key = arena_string(memory, now);
	own->knows_typed_values = true;
}

static void count_what_is_missing(struct machine_coverage *own, const struct record *record)
{
	own->cut += record_is_cut(record);
	own->unsearched += RECORD_HAS(record, R_SEARCH_STOPPED_SHORT);
	EACH_SLICE(hidden, record->members[R_HIDDEN])
		own->withheld += slice_is(slice_member(hidden, "reason"), "withheld");
	if (RECORD_IS(record, R_EVENT, "suppressed") || RECORD_IS(record, R_EVENT, "log-lost"))
		own->unwritten += RECORD_NUMBER(record, R_COUNT);
	if (RECORD_HAS(record, R_ENV) || RECORD_HAS(record, R_HOST) ||
	    RECORD_HAS(record, R_SECRETS)) {
		own->keyed_requests++;
		own->early_requests += !own->knows_typed_values;
	}
}

void coverage_add(struct coverage *coverage, const struct record *record)
{
	struct machine_coverage *own = &coverage->each[record->machine->number];
	const struct slice time = record->members[R_TIME];
	uint64_t seq = RECORD_NUMBER(record, R_SEQ);

	own->damaged += record->damaged;
	if (record->damaged)
		return;
	if (seq > own->last_seq + 1)
		add_repeatable_gap(
			coverage, record->machine,
			arena_format(record->arena,
				     "records %" PRIu64 " to %" PRIu64
				     ", from before %s UTC, which are not here",
				     own->last_seq + 1, seq - 1,
				     short_time(record->arena, RECORD_TEXT(record, R_TIME))));
	if (time.size >= 2 && time.size < TIME_ROOM)
		*(char *)mempcpy(own->last, time.at + 1, time.size - 2) = 0;
	own->last_seq = seq;
	if (!own->records++) {
		own->first_seq = seq;
		memcpy(own->first, own->last, TIME_ROOM);
		memcpy(own->key_from, own->last, TIME_ROOM);
	}
	if (RECORD_HAS(record, R_FINGERPRINT_KEY))
		follow_key(coverage, record);
	count_what_is_missing(own, record);
}

static void add_counted_gaps(struct coverage *coverage, const struct machine *machine)
{
	const struct machine_coverage *own = &coverage->each[machine->number];
	const struct {
		uint64_t count;
		const char *what;
	} rows[] = {
		{ own->damaged, "damaged line(s)" },
		{ own->cut, "record(s) in which a command or a text was cut or left out" },
		{ own->unsearched, "record(s) whose search of a mount or a build's files for "
				   "secrets stopped short" },
		{ own->withheld, "value(s) in refused commands, which never left the launcher" },
		{ own->unwritten,
		  "record(s) that were only counted, in a flood or while the disk failed" },
		{ own->early_requests,
		  "request(s) of an earlier release, where a [redacted] has no fingerprint" },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (rows[i].count)
			add_gap(coverage, machine,
				format("%" PRIu64 " %s", rows[i].count, rows[i].what));
}

json *coverage_finish(struct coverage *coverage)
{
	json *scope = json_object_new_array();

	EACH(machine, coverage->machines) {
		const struct machine_coverage *own = &coverage->each[machine->number];
		json *entry = json_add_object(scope, NULL);

		end_key(coverage, machine, memory, own->last);
		add_counted_gaps(coverage, machine);
		json_add_text(entry, "machine", machine->name);
		json_add_number(entry, "records", own->records);
		json_add_number(entry, "first_seq", own->first_seq);
		json_add_number(entry, "last_seq", own->last_seq);
		json_add_text(entry, "first", own->first);
		json_add_text(entry, "last", own->last);
	}
	strings_add(memory, &coverage->gaps, NEVER_COVERED);
	return scope;
}
