/* Follows one machine's chain, and names the first place where it does not hold. */
#include "launcher/audit/chain.h"

#include "ipc/checkpoint.h"
#include "launcher/base/digest.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_NOTES 20

/*
 * Whole files that are absent. That is a fault, unless a signed record says that root pruned them.
 */
struct absence {
	struct fault fault;
	uint64_t last_seq;
	bool is_first, precedes_archived;
};

/* Records that a prune moved to an archive. */
struct archived {
	uint64_t first_seq, last_seq;
	const char *archive;
};

struct verifier {
	struct verification result;
	bool partial;
	const uint8_t *key;
	links outside;
	size_t outside_met;
	struct chain_link last, before_last;
	bool undecided; /* the next record tells which of two lines was changed */

	/*
	 * Signatures that do not fit are a fault, unless the key turns out to be newer than they.
	 */
	struct fault foreign;
	bool foreign_is_first;

	LIST(struct absence) absences;
	struct prune {
		uint64_t seq, last_seq;
	} unsigned_prune, signed_prune;
	LIST(struct archived) archived;
	size_t archived_signed; /* how many of those, from the first */

	/* The run of lines since `last` that are no records. */
	struct {
		uint64_t count;
		struct chain_link first, latest;
		crypto_hash_sha256_state hash;
		bool unterminated;
	} damaged;
};

static struct fault fault_at(const char *kind, uint64_t seq, const struct chain_link *at,
			     const char *message)
{
	return (struct fault){ kind, seq, at->line, at->file,
			       format("%s (%s, line %" PRIu64 ")", message, at->file, at->line) };
}

static void set_fault(struct verifier *verifier, const char *kind, uint64_t seq,
		      const struct chain_link *at, const char *message)
{
	verifier->result.fault = fault_at(kind, seq, at, message);
}

/* Whether this break is the first, and so the one to explain. */
static bool first_break(struct verifier *verifier)
{
	return verifier->result.breaks++ == 0;
}

static void blame(struct verifier *verifier, const char *kind, uint64_t seq,
		  const struct chain_link *at)
{
	set_fault(verifier, kind, seq, at, format("record %" PRIu64 " was %s", seq, kind));
}

static void note(struct verifier *verifier, const struct chain_link *at, const char *text)
{
	if (verifier->result.notes.n < MOST_NOTES)
		strings_add(memory, &verifier->result.notes,
			    format("%s, line %" PRIu64 ": %s", at->file, at->line, text));
}

bool signature_holds(const uint8_t *key, const char *statement, const char *hex)
{
	uint8_t signature[crypto_sign_BYTES];
	size_t size;

	return sodium_hex2bin(signature, sizeof signature, hex, strspn(hex, HEX_DIGITS), NULL,
			      &size, NULL) == 0 &&
	       size == sizeof signature &&
	       crypto_sign_verify_detached(signature, (const uint8_t *)statement, strlen(statement),
					   key) == 0;
}

static void add_damaged(struct verifier *verifier, const struct record *record,
			const struct chain_link *here)
{
	if (verifier->damaged.count++) {
		crypto_hash_sha256_update(&verifier->damaged.hash, (const uint8_t *)"\n", 1);
	} else {
		crypto_hash_sha256_init(&verifier->damaged.hash);
		verifier->damaged.first = *here;
	}
	crypto_hash_sha256_update(&verifier->damaged.hash, (const uint8_t *)record->line.at,
				  record->line.size);
	verifier->damaged.latest = *here;
	verifier->damaged.unterminated = record->unterminated;
}

/* After a crash, the broker's next record vouches for exactly what it found. */
static bool vouches_for_damage(struct verifier *verifier, const struct record *record,
			       const struct chain_link *here)
{
	const char *torn = digest_finish(record->arena, &verifier->damaged.hash);

	return RECORD_IS(record, R_EVENT, "log-torn") && here->seq == verifier->last.seq + 1 &&
	       RECORD_IS(record, R_PREV, verifier->damaged.latest.hash) &&
	       slice_is(slice_member(record->line, "after"), verifier->last.hash) &&
	       slice_is(slice_member(record->line, "torn"), torn);
}

static void account_for_damage(struct verifier *verifier, const struct record *record,
			       const struct chain_link *here)
{
	const struct chain_link *at = &verifier->damaged.first;

	if (vouches_for_damage(verifier, record, here))
		note(verifier, at, "torn by a crash, and accounted for by the next record");
	else if (!first_break(verifier))
		note(verifier, at, "damaged");
	else if (RECORD_IS(record, R_PREV, verifier->last.hash))
		set_fault(verifier, "inserted", here->seq, at,
			  format("a line was inserted before record %" PRIu64, here->seq));
	else
		blame(verifier, "changed", verifier->last.seq + 1, at);
	verifier->damaged.count = 0;
}

static bool follows_missing_file(const struct verifier *verifier, const struct record *record,
				 const struct chain_link *here)
{
	return here->seq > verifier->last.seq + 1 && here->line == 1 &&
	       !RECORD_IS(record, R_PREV, verifier->last.hash) &&
	       (RECORD_IS(record, R_EVENT, "log-rotated") ||
		RECORD_IS(record, R_EVENT, "log-replaced"));
}

static void meet_absence(struct verifier *verifier, const struct record *record,
			 const struct chain_link *here)
{
	uint64_t expected = verifier->last.seq + 1;
	const struct fault fault = fault_at(
		"missing-file", expected, here,
		format("a file is missing, or cut short: records %" PRIu64 " to %" PRIu64
		       " should come before this%s",
		       expected, here->seq - 1,
		       verifier->last.seq ? ""
					  : "; use --partial if they were deleted on purpose"));

	/* No later signature reaches across it, so all before it must have one of its own. */
	verifier->unsigned_prune = (struct prune){ 0 };
	verifier->archived.n = verifier->archived_signed;
	if (!verifier->result.unsigned_records && verifier->absences.n < MOST_NOTES)
		*PUSH(memory, verifier->absences) =
			(struct absence){ fault, here->seq - 1, !verifier->result.breaks,
					  record->is_archived };
	else if (first_break(verifier))
		verifier->result.fault = fault;
}

static void meet_prune(struct verifier *verifier, const struct record *record,
		       const struct chain_link *here)
{
	uint64_t last_seq = record_number_of(record, "last_seq");
	const char *archive = record_text_of(record, "archive");

	/* One that reached beyond itself would excuse files that were not yet written. */
	if (last_seq < here->seq)
		verifier->unsigned_prune = (struct prune){ here->seq, last_seq };
	if (last_seq < here->seq && *archive)
		*PUSH(memory, verifier->archived) =
			(struct archived){ record_number_of(record, "first_seq"), last_seq,
					   arena_string(memory, archive) };
	if (*record_text_of(record, "fault"))
		note(verifier, here, record_message(record));
}

static bool is_read_in_place(const struct machine *machine, const char *archive)
{
	char path[PATH_MAX];

	EACH(directory, machine->directories)
		if (realpath(*directory, path) && streq(path, archive))
			return true;
	return false;
}

/*
 * Whether an archive that is being read should hold some of these records. One that was copied or
 * moved shows only by its records around the gap. Those after it must have been read from an
 * archive, since a prune that was interrupted leaves a gap before files that are still in place.
 */
static bool is_lost_from_archive(const struct verifier *verifier, const struct absence *absence)
{
	const uint64_t from = absence->fault.seq, to = absence->last_seq;
	const char *before = "", *after = ""; /* the archives of the records around them */

	for (size_t i = 0; i < verifier->archived_signed && absence->precedes_archived; i++)
		if (verifier->archived.v[i].first_seq <= to + 1 &&
		    to < verifier->archived.v[i].last_seq)
			after = verifier->archived.v[i].archive;
	for (size_t i = 0; i < verifier->archived_signed; i++) {
		const struct archived *range = &verifier->archived.v[i];

		if (range->first_seq < from && from - 1 <= range->last_seq)
			before = range->archive;
		if (range->first_seq > to || range->last_seq < from)
			continue;
		if ((from > 1 && to < range->last_seq) || streq(before, range->archive) ||
		    streq(after, range->archive) ||
		    is_read_in_place(verifier->result.machine, range->archive))
			return true;
	}
	return false;
}

static void judge_absences(struct verifier *verifier)
{
	struct verification *result = &verifier->result;
	bool blamed = false;

	EACH(absence, verifier->absences) {
		if (absence->last_seq <= verifier->signed_prune.last_seq &&
		    !is_lost_from_archive(verifier, absence)) {
			result->pruned_seq = absence->last_seq;
			strings_add(memory, &result->notes,
				    format("records %" PRIu64 " to %" PRIu64
					   " were pruned by root, as the signed record %" PRIu64
					   " says",
					   absence->fault.seq, absence->last_seq,
					   verifier->signed_prune.seq));
		} else if (first_break(verifier) || (absence->is_first && !blamed)) {
			result->fault = absence->fault;
			blamed = true;
		}
	}
}

static void explain_break(struct verifier *verifier, const struct record *record,
			  const struct chain_link *here)
{
	const struct chain_link *last = &verifier->last;
	uint64_t expected = last->seq + 1;

	if (RECORD_IS(record, R_PREV, last->hash)) {
		blame(verifier, "changed", expected, here);
	} else if (here->seq == expected) {
		blame(verifier, "changed", last->seq ? last->seq : expected,
		      last->seq ? last : here);
		verifier->undecided = true;
	} else if (here->seq < expected) {
		bool displaced = here->seq == last->seq &&
				 RECORD_IS(record, R_PREV, verifier->before_last.hash) &&
				 !streq(here->hash, last->hash);

		blame(verifier, "inserted", here->seq, displaced ? last : here);
	} else {
		set_fault(verifier, "removed", expected, here,
			  here->seq == expected + 1
				  ? format("record %" PRIu64 " was removed", expected)
				  : format("records %" PRIu64 " to %" PRIu64 " were removed",
					   expected, here->seq - 1));
	}
}

/* What comes later can show that the first break had another cause. */
static void reconsider(struct verifier *verifier, const struct record *record,
		       const struct chain_link *here)
{
	const struct fault *fault = &verifier->result.fault;
	const struct chain_link *last = &verifier->last;

	if (verifier->undecided && here->seq == last->seq)
		blame(verifier, "inserted", last->seq, last);
	else if (verifier->undecided && here->seq == last->seq + 1 &&
		 !RECORD_IS(record, R_PREV, last->hash))
		blame(verifier, "changed", last->seq, last);
	else if (fault->kind && streq(fault->kind, "removed") && here->seq == fault->seq)
		blame(verifier, "moved", here->seq, here);
	verifier->undecided = false;
}

static struct fault bad_signature(const struct verifier *verifier, const struct chain_link *here)
{
	uint64_t from = verifier->result.signed_seq + 1;

	return fault_at(
		"signature", from, here,
		format("a signature does not fit: something in records %" PRIu64 " to %" PRIu64
		       " was rewritten, or the key is another broker's or has been replaced",
		       from, here->seq));
}

/*
 * Whoever can write the file can forge this record, but gains nothing: all before it counts as
 * unsigned until a later checkpoint, under our key, covers the whole chain.
 */
static void meet_new_key(struct verifier *verifier, const struct record *record,
			 const struct chain_link *here)
{
	const char *key = slice_text(record->arena, slice_member(record->line, "key"));

	note(verifier, here, format("root replaced the broker's %.16s key", key));
	if (streq(key, "signing") && !verifier->result.signed_seq &&
	    slice_is(slice_member(record->line, "public_key"), verifier->result.key))
		verifier->foreign.kind = NULL;
}

/*
 * The signature covers only seq, prev and time, and no hash covers a log's last line. So all else
 * must be as every release's logger writes it, byte for byte.
 */
static bool is_bare_checkpoint(const struct record *record, const char *signature)
{
	const char *line = arena_format(
		record->arena,
		"{\"v\":1,\"seq\":%" PRIu64 ",\"time\":\"%s\",\"event\":\"checkpoint\","
		"\"signature\":\"%.*s\",\"prev\":\"%s\"}",
		RECORD_NUMBER(record, R_SEQ), RECORD_TEXT(record, R_TIME),
		2 * (int)crypto_sign_BYTES, signature, RECORD_TEXT(record, R_PREV));

	return strlen(line) == record->line.size &&
	       memcmp(line, record->line.at, record->line.size) == 0;
}

static void meet_checkpoint(struct verifier *verifier, const struct record *record,
			    const struct chain_link *here)
{
	struct verification *result = &verifier->result;
	const char *signature = record_text_of(record, "signature");

	if (!signature_holds(verifier->key,
			     checkpoint_statement(record->arena, here->seq - 1,
						  RECORD_TEXT(record, R_PREV),
						  RECORD_TEXT(record, R_TIME)),
			     signature)) {
		if (!verifier->foreign.kind) {
			verifier->foreign = bad_signature(verifier, here);
			verifier->foreign_is_first = !result->breaks;
		}
	} else if (is_bare_checkpoint(record, signature)) {
		result->signed_seq = here->seq;
		result->unsigned_records = 0;
		verifier->archived_signed = verifier->archived.n;
		if (verifier->unsigned_prune.last_seq > verifier->signed_prune.last_seq)
			verifier->signed_prune = verifier->unsigned_prune;
	} else if (first_break(verifier)) {
		blame(verifier, "changed", here->seq, here);
	}
}

static void check_signatures(struct verifier *verifier, const struct record *record,
			     const struct chain_link *here)
{
	struct verification *result = &verifier->result;
	bool holds = true;

	result->unsigned_records++;
	if (RECORD_IS(record, R_EVENT, "checkpoint"))
		meet_checkpoint(verifier, record, here);
	for (; verifier->outside_met < verifier->outside.n &&
	       verifier->outside.v[verifier->outside_met].seq <= here->seq;
	     verifier->outside_met++) {
		const struct chain_link *outside = &verifier->outside.v[verifier->outside_met];

		holds &= outside->seq < here->seq || streq(outside->hash, here->hash);
	}
	if (!holds && first_break(verifier))
		result->fault = bad_signature(verifier, here);
}

static void visit(void *context, const struct record *record)
{
	struct verifier *verifier = context;
	struct chain_link here = { slice_number(record->members[R_SEQ]), record->line_number,
				   record->file };

	hash_text(record->line.at, record->line.size, here.hash);
	if (record->damaged) {
		add_damaged(verifier, record, &here);
		return;
	}
	reconsider(verifier, record, &here);

	bool begins_anywhere = verifier->partial && !verifier->result.records;

	if (verifier->damaged.count)
		account_for_damage(verifier, record, &here);
	else if (!begins_anywhere && follows_missing_file(verifier, record, &here))
		meet_absence(verifier, record, &here);
	else if (!begins_anywhere &&
		 (here.seq != verifier->last.seq + 1 ||
		  !RECORD_IS(record, R_PREV, verifier->last.hash)) &&
		 first_break(verifier))
		explain_break(verifier, record, &here);
	if (RECORD_IS(record, R_EVENT, "log-replaced"))
		note(verifier, &here, "the broker found its log deleted, moved or changed");
	if (RECORD_IS(record, R_EVENT, "log-lost"))
		note(verifier, &here,
		     "records of exits, stops or denials were lost while the disk failed");
	if (RECORD_IS(record, R_EVENT, "key-replaced"))
		meet_new_key(verifier, record, &here);
	if (RECORD_IS(record, R_EVENT, "key-shared"))
		note(verifier, &here, "root shared fingerprint keys with this machine");
	if (RECORD_IS(record, R_EVENT, "prune") && RECORD_IS(record, R_DECISION, "allow"))
		meet_prune(verifier, record, &here);
	check_signatures(verifier, record, &here);
	if (!verifier->result.records++)
		verifier->result.first_seq = here.seq;
	verifier->before_last = verifier->last;
	verifier->last = here;
}

static void check_end(struct verifier *verifier, bool has_live_file)
{
	const struct chain_link *last = &verifier->last;

	if (verifier->foreign.kind && (first_break(verifier) || verifier->foreign_is_first))
		verifier->result.fault = verifier->foreign;
	judge_absences(verifier);
	if (verifier->damaged.count == 1 && verifier->damaged.unterminated)
		note(verifier, &verifier->damaged.first,
		     "unfinished: being written, or torn by a crash that the broker will account "
		     "for when it starts");
	else if (verifier->damaged.count && first_break(verifier))
		blame(verifier, "changed", last->seq + 1, &verifier->damaged.first);
	if ((!has_live_file || !verifier->result.records) && first_break(verifier))
		verifier->result.fault =
			(struct fault){ "missing-file", last->seq + 1, 0, "audit.jsonl",
					"audit.jsonl is missing or empty" };
	if (verifier->outside_met < verifier->outside.n && first_break(verifier))
		set_fault(verifier, "cut", last->seq + 1, last,
			  format("the tail was cut: the log ends at record %" PRIu64
				 ", but the broker signed record %" PRIu64,
				 last->seq, verifier->outside.v[verifier->outside.n - 1].seq));
}

struct verification chain_verify(const struct machine *machine, const struct anchors *anchors)
{
	struct verifier verifier = { { machine, .key = anchors->key_text },
				     anchors->partial,
				     anchors->key,
				     anchors->outside,
				     .last.file = LIVE_NAME };

	snprintf(verifier.last.hash, sizeof verifier.last.hash, HASH_PREFIX "%064d", 0);
	check_end(&verifier,
		  log_read(&(struct reading){
			  { (struct machine *)machine, 1 }, visit, &verifier, .verifying = true }));
	verifier.result.last_seq = verifier.last.seq;
	return verifier.result;
}
