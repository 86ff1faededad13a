/* audit report: sums the log up, for the page, as JSON, or as a row of CSV for each sandbox. */
#include "launcher/audit/credentials.h"
#include "launcher/audit/egress.h"
#include "launcher/audit/report/page.h"
#include "launcher/audit/report/stories.h"
#include "launcher/audit/report/timeline.h"
#include "launcher/audit/verify.h"

#include <inttypes.h>

#define MOST_ROWS 2000 /* of credentials, and of hosts */
#define BYTES_OF_STORIES (2 * MIB)

enum { WITH_CREDENTIALS, WITHOUT_CREDENTIALS, STORY_KINDS };
enum { RECORDS, SANDBOXES, COMMANDS, CREDENTIALS, CUT, SUSPECT, DAMAGED, TOTALS };

struct summary {
	struct review review;
	struct filter filter;
	struct live_table live;
	struct tally tally;
	struct reach reach;
	struct timeline timeline, hours;
	struct rows rows;
	struct ring stories[STORY_KINDS];
	uint64_t totals[TOTALS];
	uint64_t folded; /* exits that are shown in their commands' rows */
	char first[32], last[32];
	json *users, *denials;
};

static void retire(void *context, struct live_sandbox *sandbox, const struct record *stop)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_JSON json *row = story_row(sandbox, stop);
	struct summary *summary = context;

	if (!row)
		return;
	if (summary->review.csv)
		story_print_csv(row);

	struct ring *ring = &summary->stories[story_has_credentials(sandbox) ? WITH_CREDENTIALS
									     : WITHOUT_CREDENTIALS];
	const char *text = json_line(&arena, row);

	ring->most_bytes = BYTES_OF_STORIES;
	memcpy(ring_add(ring, strlen(text) + 1), text, strlen(text) + 1);
}

static void inherit(void *context, struct live_sandbox *sandbox, const struct record *record,
		    enum inheritance how, const char *name)
{
	struct summary *summary = context;

	tally_inherit(&summary->tally, sandbox, record, how, name);
	story_inherit(sandbox, how, name,
		      filter_passes_inherited(&summary->filter, record, sandbox, name));
}

static void count(struct summary *summary, const struct record *record)
{
	bool allowed = RECORD_IS(record, R_DECISION, "allow"),
	     denied = RECORD_IS(record, R_DECISION, "deny");
	const char *time = RECORD_TEXT(record, R_TIME);

	if (!summary->totals[RECORDS]++ || strcmp(time, summary->first) < 0)
		snprintf(summary->first, sizeof summary->first, "%s", time);
	if (strcmp(time, summary->last) > 0)
		snprintf(summary->last, sizeof summary->last, "%s", time);
	summary->totals[COMMANDS] += allowed && RECORD_HAS(record, R_ARGV);
	summary->totals[SANDBOXES] += allowed && RECORD_HAS(record, R_NETWORK);
	summary->totals[CUT] += allowed && record_is_cut(record);
	summary->totals[SUSPECT] += record_is_suspect(record);
	if (allowed || denied) {
		map_count(summary->users, record_user(record), 1);
		timeline_add(&summary->timeline, time, denied);
		if (json_output)
			timeline_add(&summary->hours, time, denied);
	}
	if (denied)
		map_count(summary->denials, RECORD_TEXT(record, R_REASON), 1);
	if (RECORD_IS(record, R_EVENT, "suppressed"))
		map_count(summary->denials, "(counted only, in a flood)",
			  (int64_t)RECORD_NUMBER(record, R_COUNT));
}

static void visit(void *context, const struct record *record)
{
	struct summary *summary = context;

	summary->totals[DAMAGED] += record->damaged;
	if (record->damaged)
		return;

	struct live_sandbox *sandbox = live_find(&summary->live, record);
	const struct running *ended = live_command_of(sandbox, record);
	size_t credentials = tally_add(&summary->tally, record, sandbox);
	bool passes = filter_passes(&summary->filter, record), has_row = ended && ended->handle;

	summary->totals[CREDENTIALS] += credentials;
	reach_add(&summary->reach, record);
	if (sandbox)
		story_add(sandbox, record, passes);
	if (passes)
		count(summary, record);
	summary->folded += passes && has_row;
	if (has_row)
		rows_set_exit(&summary->rows, ended->handle, record);

	uint64_t handle =
		passes && !has_row ? rows_add(&summary->rows, record, sandbox, credentials) : 0;
	struct running *begun = live_update(&summary->live, sandbox, record);

	if (begun)
		begun->handle = handle;
}

static void add_verifications(json *figures, verifications results)
{
	json *each = json_add_array(figures, "machines");
	strings all = { 0 };
	bool whole = true;

	EACH(result, results) {
		const strings sentences = verification_sentences(result);

		json_add(each, NULL, verification_json(result));
		EACH(sentence, sentences)
			strings_add(memory, &all, *sentence);
		whole &= !result->fault.kind;
		if (result->fault.kind)
			text_say("warning: the log is not whole: %s", sentences.v[0]);
	}
	json_add_bool(figures, "whole", whole);
	json_add_texts(figures, "verification", all);
}

static json *figures_of(struct summary *summary)
{
	static const char *const keys[TOTALS] = { "records", "sandboxes", "commands", "credentials",
						  "cut",     "suspect",	  "damaged" };
	json *figures = json_object_new_object(), *totals = json_add_object(figures, "totals");

	for (size_t i = 0; i < TOTALS; i++)
		json_add_number(totals, keys[i], summary->totals[i]);
	json_add_number(totals, "users", (uint64_t)json_object_object_length(summary->users));
	if (summary->totals[RECORDS]) {
		json_add_text(figures, "first", summary->first);
		json_add_text(figures, "last", summary->last);
	}
	json_add(figures, "denials", summary->denials);
	json_add(figures, "credentials", tally_rows(&summary->tally));
	json_add_texts(figures, "egress_gaps",
		       reach_gaps(json_add(figures, "egress", reach_result(&summary->reach))));
	json_add_texts(figures, "filter", summary->filter.words);
	return figures;
}

static void write_page(struct summary *summary, json *figures, const char *path)
{
	json *page = json_add_object(figures, "page");

	json_add(page, "timeline", timeline_result(&summary->timeline));
	json_add(page, "rows", rows_counts(&summary->rows));
	json_add_number(page, "sandboxes",
			summary->stories[WITH_CREDENTIALS].count +
				summary->stories[WITHOUT_CREDENTIALS].count);
	json_add_number(page, "sandboxes_with_credentials",
			summary->stories[WITH_CREDENTIALS].count);
	json_add_number(page, "folded_exits", summary->folded);
	json_add_number(page, "sandboxes_given_up", summary->live.dropped);
	page_write(path, figures, &summary->rows, summary->stories, STORY_KINDS);
	json_object_object_del(figures, "page");
}

int audit_report_main(struct args *args)
{
	static struct summary summary = { .timeline = { TIMELINE_SECONDS },
					  .hours = { TIMELINE_HOURS, true } };
	struct verify_options options = { 0 };
	const char *path = NULL;

	while (args_at_option(args))
		if (!review_option(args, &summary.review) &&
		    !args_text(args, "output", 'o', &path) &&
		    !filter_option(args, &summary.filter) && !verify_option(args, &options))
			args_reject(args);

	const machines all = review_machines(args, &summary.review);

	if (!path && !json_output && !summary.review.csv)
		args_complain(args, "name the page with -o FILE");
	if (path && summary.review.csv)
		args_complain(args, "-o is for the page; --csv goes to stdout");

	const verifications results = log_verify(all, &options);

	summary.live = (struct live_table){ retire, &summary, .inherit = inherit };
	summary.tally = tally_new(&summary.filter, MOST_ROWS);
	summary.reach = reach_new(&summary.filter, MOST_ROWS);
	summary.users = json_object_new_object();
	summary.denials = json_object_new_object();
	if (summary.review.csv)
		story_print_csv_heading();
	log_read(&(struct reading){ all, visit, &summary, .damaged_too = true });
	live_finish(&summary.live);

	OWNED_JSON json *figures = figures_of(&summary);

	add_verifications(figures, results);
	if (path)
		write_page(&summary, figures, path);
	json_add(figures, "hours", timeline_result(&summary.hours));
	if (json_output)
		json_print(json_object_get(figures));
	return 0;
}
