/* audit list: a table, JSON lines, CSV or OCSF, written as the log is read. */
#include "launcher/audit/live.h"
#include "launcher/audit/ocsf.h"
#include "launcher/audit/review.h"
#include "launcher/output/csv.h"
#include "launcher/output/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_REMINDER 120

enum { COLUMNS = 9 };

struct listing {
	struct review review;
	struct filter filter;
	struct live_table live;
	uint64_t *expected; /* for each machine with --after-seq: the seq that should come first */
	uint64_t read, listed;
	bool several, begun, in_ocsf;
};

static void print_row(const struct listing *listing, struct arena *arena,
		      const char *const cells[COLUMNS])
{
	static const size_t widths[COLUMNS - 1] = { 12, 19, 10, 12, 14, 7, 22, 14 };

	for (size_t i = !listing->several; i < ARRAY_LEN(widths); i++)
		table_print_cell(*cells[i] ? text_printable(arena, cells[i]) : "-", widths[i]);
	puts(text_printable(arena, cells[COLUMNS - 1]));
}

static void add_part(struct arena *arena, strings *parts, const char *label, const char *text)
{
	if (*text)
		strings_add(arena, parts,
			    *label ? arena_format(arena, "%s %s", label, text) : text);
}

/* The command comes last, since it is the caller's own text and could pass for any of the rest. */
static const char *detail_of(const struct record *record, const struct running *ended)
{
	struct arena *arena = record->arena;
	const char *message = record_message(record), *command = record_noted_command(record);
	strings parts = { 0 };

	if (ended)
		return shortened(arena, ended->command, LONGEST_REMINDER);
	add_part(arena, &parts, "", message);
	add_part(arena, &parts, "not given:", record_refused(record));
	if (RECORD_HAS(record, R_NETWORK) || RECORD_IS(record, R_DECISION, "deny") ||
	    (!*message && !*command))
		add_part(arena, &parts, "", RECORD_TEXT(record, R_IMAGE));
	add_part(arena, &parts, "", command);
	return strings_join(arena, parts, " | ");
}

static const char *number_text(const struct record *record, uint64_t number)
{
	return number ? arena_format(record->arena, "%" PRIu64, number) : "";
}

static void print_csv(const struct record *record, const char *network, const struct running *ended)
{
	CSV_ROW(number_text(record, RECORD_NUMBER(record, R_SEQ)), RECORD_TEXT(record, R_TIME),
		RECORD_TEXT(record, R_EVENT), record_user(record), RECORD_TEXT(record, R_PROFILE),
		RECORD_TEXT(record, R_SANDBOX), RECORD_TEXT(record, R_IMAGE), record_result(record),
		record_given(record), record_command(record), record_message(record),
		record_notes(record), record_refused(record), network,
		RECORD_TEXT(record, R_SANDBOX_ID),
		number_text(record, ended ? ended->seq : RECORD_NUMBER(record, R_REQUEST_SEQ)),
		ended ? ended->command : "", record->machine->name);
}

/* The line itself, unless someone has put characters in it that a terminal might act on. */
static void print_line(const struct record *record)
{
	const struct slice line = record->line;
	bool plain = true, several = record->machine->is_one_of_several;

	for (size_t i = 0; i < line.size; i++)
		plain &= line.at[i] >= 0x20 && line.at[i] < 0x7f;
	if (plain && !several) {
		printf("%.*s\n", (int)line.size, line.at);
		return;
	}

	OWNED_JSON json *parsed = json_parse(line.at, line.size);

	if (several && parsed)
		json_add_text(parsed, "machine", record->machine->name);
	puts(json_line(record->arena, parsed));
}

/* Not before the log has proved readable. */
static void begin(struct listing *listing)
{
	if (!listing->begun && listing->review.csv)
		puts("seq,time,event,user,profile,sandbox,image,result,given,command,message,notes,"
		     "not_given,network,sandbox_id,request_seq,request_command,machine");
	else if (!listing->begun && !json_output)
		print_row(listing, memory,
			  (const char *[]){ "MACHINE", "TIME (UTC)", "USER", "EVENT", "SANDBOX",
					    "NETWORK", "RESULT", "GIVEN", "DETAIL" });
	listing->begun = true;
}

static void check_resumption(struct listing *listing, const struct record *record)
{
	uint64_t *expected = &listing->expected[record->machine->number],
		 seq = RECORD_NUMBER(record, R_SEQ);

	if (*expected && seq > *expected)
		text_say("warning: records %" PRIu64 " to %" PRIu64
			 " of %s are not here; 'gangway audit verify' tells whether they were "
			 "pruned",
			 *expected, seq - 1, record->machine->name);
	*expected = 0;
}

static void print_joined(struct listing *listing, const struct record *record,
			 const struct live_sandbox *sandbox)
{
	const struct running *ended = live_command_of(sandbox, record);
	const char *network = sandbox ? sandbox->network : "";

	if (listing->review.csv)
		print_csv(record, network, ended);
	else
		print_row(listing, record->arena,
			  (const char *[]){ record->machine->name,
					    short_time(record->arena, RECORD_TEXT(record, R_TIME)),
					    record_user(record), RECORD_TEXT(record, R_EVENT),
					    RECORD_TEXT(record, R_SANDBOX), network,
					    record_result(record), record_given(record),
					    detail_of(record, ended) });
}

static void visit(void *context, const struct record *record)
{
	struct listing *listing = context;
	struct live_sandbox *sandbox = json_output ? NULL : live_find(&listing->live, record);
	bool passes = filter_passes(&listing->filter, record);

	begin(listing);
	check_resumption(listing, record);
	listing->read++;
	listing->listed += passes;
	if (passes && listing->in_ocsf)
		puts(ocsf_line(record));
	else if (passes && json_output)
		print_line(record);
	else if (passes)
		print_joined(listing, record, sandbox);
	live_update(&listing->live, sandbox, record);
}

/* Each is N, or with several machines MACHINE=N, since each counts for itself. */
static uint64_t *read_places(const struct args *args, strings given, machines all)
{
	uint64_t *after = arena_alloc(memory, all.n * sizeof *after);

	EACH(text, given) {
		const char *equals = strrchr(*text, '='),
			   *digits = launcher_trim(equals ? equals + 1 : *text);
		const struct machine *meant = !equals && all.n == 1 ? all.v : NULL;

		EACH(machine, all)
			if (equals && streq(machine->name,
					    arena_copy(memory, *text, (size_t)(equals - *text))))
				meant = machine;
		if (!meant || !text_made_of(digits, DIGITS) || strlen(digits) > 18)
			args_complain(args, "--after-seq needs a record's seq, such as 1200; with "
					    "several machines, give MACHINE=SEQ for each, by the "
					    "names that 'gangway audit verify' shows");
		after[meant->number] = strtoull(digits, NULL, 10);
	}
	return after;
}

int audit_list_main(struct args *args)
{
	struct listing listing = { .live.keeps_commands = true };
	struct reading reading = { .visit = visit,
				   .context = &listing,
				   .quiet = isatty(STDOUT_FILENO) };
	strings places = { 0 };

	while (args_at_option(args))
		if (!review_option(args, &listing.review) &&
		    !args_flag(args, "follow", 'f', &reading.follow) &&
		    !args_flag(args, "ocsf", 0, &listing.in_ocsf) &&
		    !args_list(args, "after-seq", 0, &places) &&
		    !filter_option(args, &listing.filter))
			args_reject(args);
	if (listing.in_ocsf && listing.review.csv)
		args_complain(args, "--ocsf is a form of JSON; leave out --csv");
	json_output |= listing.in_ocsf;
	reading.machines = review_machines(args, &listing.review);
	reading.after_seq = read_places(args, places, reading.machines);
	listing.several = reading.machines.n > 1;
	listing.expected = arena_alloc(memory, reading.machines.n * sizeof *listing.expected);
	for (size_t i = 0; places.n && i < reading.machines.n; i++)
		listing.expected[i] = reading.after_seq[i] + 1;
	log_read(&reading);
	live_finish(&listing.live);
	begin(&listing);
	fflush(stdout);
	if (!listing.listed && !json_output && listing.filter.words.n)
		text_say("none of the %" PRIu64 " record(s) that were read fits %s", listing.read,
			 strings_join(memory, listing.filter.words, " "));
	return 0;
}
