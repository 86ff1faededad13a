#include "launcher/audit/trace/answer.h"

#include "launcher/audit/held.h"
#include "launcher/output/csv.h"
#include "launcher/output/table.h"

#include <inttypes.h>
#include <stdio.h>

#define LABEL_WIDTH 15
#define LONGEST_COMMAND 2000

static const char *const summary_counts[] = { "exposed", "still_live", "held", "typed" };

typedef void finding_printer(struct arena *arena, const struct answer *answer, json *finding);

static json *next_finding(struct arena *arena, uint64_t *place)
{
	const char *text = spool_next(arena, place);

	return json_parse(text, strlen(text));
}

static void print_each(const struct answer *answer, enum finding_kind kind, finding_printer *print,
		       const char *between)
{
	for (uint64_t place = answer->findings.kept[kind].first; place;) {
		OWNED_ARENA struct arena arena = { 0 };
		OWNED_JSON json *finding = next_finding(&arena, &place);

		print(&arena, answer, finding);
		fputs(place ? between : "", stdout);
	}
}

static json *summary_rows(const struct findings *findings)
{
	const strings users = map_keys(memory, findings->users);
	json *rows = json_object_new_array();

	EACH(name, users) {
		json *user = map_entry(findings->users, *name), *row = json_add_object(rows, NULL);

		json_add_text(row, "user", *name);
		for (size_t i = 0; i < ARRAY_LEN(summary_counts); i++)
			json_add_number(row, summary_counts[i],
					(uint64_t)json_member_number(user, summary_counts[i]));
		json_add_texts(row, "networks", map_keys(memory, map_entry(user, "networks")));
		json_add_texts(row, "machines", map_keys(memory, map_entry(user, "machines")));
		json_add_text(row, "first", json_member_text(user, "first"));
		json_add_text(row, "last", json_member_text(user, "last"));
	}
	return rows;
}

/* JSON */

static void print_object(struct arena *arena, const struct answer *answer, json *finding)
{
	uint64_t place = (uint64_t)json_member_number(finding, COMMANDS_PLACE);
	bool is_exposure = json_object_object_get(finding, COMMANDS_PLACE);

	(void)answer;
	json_object_object_del(finding, COMMANDS_PLACE);

	const char *text = json_line(arena, finding);

	printf("%.*s%s", (int)strlen(text) - 1, text, is_exposure ? ",\"commands\":[" : "");
	while (place) {
		OWNED_ARENA struct arena scratch = { 0 };
		const char *command = spool_next(&scratch, &place);

		printf("%s%s", command, place ? "," : "");
	}
	fputs(is_exposure ? "]}" : "}", stdout);
}

static void print_json(const struct answer *answer, json *summary, json *scope)
{
	static const char *const keys[FINDING_KINDS] = { "exposures", "held",	"typed",
							 "images",    "stores", "departures" };
	OWNED_JSON json *head = json_object_new_object();

	json_add_text(head, "fingerprint", answer->fingerprint);
	json_add(head, "summary", json_object_get(summary));
	json_add(head, "scope", json_object_get(scope));
	json_add_texts(head, "not_covered", answer->coverage.gaps);
	if (answer->coverage.blind_until)
		json_add_text(head, "not_covered_before", answer->coverage.blind_until);

	const char *text = json_line(memory, head);

	printf("%.*s", (int)strlen(text) - 1, text);
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		printf(",\"%s\":[", keys[kind]);
		print_each(answer, kind, print_object, ",");
		putchar(']');
	}
	puts("}");
}

/* CSV */

static const char *links_of(struct arena *arena, json *finding)
{
	json *list = json_member(finding, "linked", json_type_array);
	strings words = { 0 };

	for (size_t i = 0; i < json_length(list); i++) {
		json *other = json_object_array_get_idx(list, i);

		strings_add(arena, &words,
			    arena_format(arena, "%s (%s, network %s)",
					 json_member_text(other, "sandbox"),
					 json_member_text(other, "sandbox_id"),
					 json_member_text(other, "network")));
	}
	return strings_join(arena, words, ", ");
}

/* Empty for any other finding. */
static const char *store_words(struct arena *arena, json *finding)
{
	const char *kind = json_object_object_get(finding, "volume") ? "volume" : "container";

	return json_object_object_get(finding, kind)
		       ? arena_format(arena, "%s %s", kind, json_member_text(finding, kind))
		       : "";
}

static strings pushes_of(struct arena *arena, json *finding)
{
	json *refs = json_member(finding, "refs", json_type_array);
	const int64_t more = json_member_number(finding, "ref_count") - (int64_t)json_length(refs);
	strings words = { 0 };

	for (size_t i = 0; i < json_length(refs); i++) {
		json *change = json_object_array_get_idx(refs, i);

		strings_add(arena, &words,
			    arena_format(arena, "%s %s %s",
					 short_time(arena, json_member_text(change, "time")),
					 json_member_text(change, "repo"),
					 ref_change_words(arena, json_member_text(change, "ref"),
							  json_member_text(change, "old"),
							  json_member_text(change, "new"))));
	}
	if (more > 0)
		strings_add(arena, &words,
			    arena_format(arena, "and %" PRId64 " more; see 'gangway audit list'",
					 more));
	if (json_member_number(finding, "pushes_not_read"))
		strings_add(arena, &words,
			    arena_format(arena, "and %s push(es) whose refs COULD NOT BE READ",
					 json_count(arena, finding, "pushes_not_read")));
	return words;
}

static void print_csv_row(struct arena *arena, const struct answer *answer, json *finding)
{
	const char *how = json_object_object_get(finding, "sent_to")	   ? "held"
			  : json_object_object_get(finding, "on_record")   ? "typed"
			  : json_object_object_get(finding, "base")	   ? "saved"
			  : *store_words(arena, finding)		   ? "stored"
			  : json_object_object_get(finding, "destination") ? "departed"
									   : "exposed";

	(void)answer;
	CSV_ROW(how, json_member_text(finding, "machine"), json_member_text(finding, "user"),
		json_member_text(finding, "sandbox"), json_member_text(finding, "sandbox_id"),
		json_member_text(finding, "image"),
		streq(how, "held") ? "proxy" : json_member_text(finding, "network"),
		streq(how, "held")	 ? json_member_text(finding, "name")
		: streq(how, "stored")	 ? store_words(arena, finding)
		: streq(how, "departed") ? json_member_text(finding, "destination")
					 : json_joined(arena, finding, "names"),
		json_member_text(finding, "from"), json_member_text(finding, "until"),
		json_joined(arena, finding, streq(how, "held") ? "sent_to" : "reached"),
		json_joined(arena, finding, "writable_mounts"),
		json_count(arena, finding, "command_count"), json_count(arena, finding, "seq"),
		json_member_text(finding, "decision"), json_member_text(finding, "on_record"),
		json_member_text(finding, "command"), links_of(arena, finding),
		json_joined(arena, finding, "files"), json_member_text(finding, "expires"),
		json_joined(arena, finding, "repos"),
		strings_join(arena, pushes_of(arena, finding), ", "));
}

/* Text */

static void print_line(struct arena *arena, const char *label, const char *text)
{
	table_print_cell(label, LABEL_WIDTH);
	puts(*text ? text_printable(arena, text) : "-");
}

static const char *when(struct arena *arena, json *finding, const char *key)
{
	return short_time(arena, json_member_text(finding, key));
}

static void print_sandbox(struct arena *arena, const struct answer *answer, json *finding)
{
	bool several = answer->coverage.machines.v->is_one_of_several;
	const char *id = json_member_text(finding, "sandbox_id");

	putchar('\n');
	print_line(arena, "sandbox",
		   arena_format(arena, "%s of %s%s%s",
				*id ? arena_format(arena, "%s (%s)",
						   json_member_text(finding, "sandbox"), id)
				    : "none, in a request",
				json_member_text(finding, "user"), several ? " on " : "",
				several ? json_member_text(finding, "machine") : ""));
}

static void print_commands(struct arena *arena, const struct answer *answer, json *exposure)
{
	int64_t listed = 0, count = json_member_number(exposure, "command_count");

	for (uint64_t place = (uint64_t)json_member_number(exposure, COMMANDS_PLACE); place;) {
		OWNED_ARENA struct arena scratch = { 0 };
		OWNED_JSON json *command = next_finding(&scratch, &place);

		print_line(&scratch, listed++ ? "" : "commands",
			   arena_format(&scratch, "%s  %s", when(&scratch, command, "time"),
					shortened(&scratch, json_member_text(command, "command"),
						  LONGEST_COMMAND)));
	}
	if (count > listed)
		print_line(arena, "",
			   arena_format(arena,
					"and %" PRId64
					" more; see 'gangway audit list --sandbox %s'%s",
					count - listed, json_member_text(exposure, "sandbox_id"),
					answer->review->directories.n ? " with the same --log-dir"
								      : ""));
}

static void print_exposure(struct arena *arena, const struct answer *answer, json *exposure)
{
	const char *network = json_member_text(exposure, "network");

	print_sandbox(arena, answer, exposure);
	print_line(arena, "image", json_member_text(exposure, "image"));
	print_line(arena, "forwarded as", json_joined(arena, exposure, "names"));
	if (json_object_object_get(exposure, "files"))
		print_line(arena, "in a file", json_joined(arena, exposure, "files"));
	if (*json_member_text(exposure, "in_image"))
		print_line(arena, "in its image", json_member_text(exposure, "in_image"));
	if (json_object_object_get(exposure, "in_stores"))
		print_line(arena, "may be in its", json_joined(arena, exposure, "in_stores"));
	if (json_member_number(exposure, "typed"))
		print_line(arena, "typed",
			   arena_format(arena, "%s time(s)", json_count(arena, exposure, "typed")));
	print_line(arena, "exposed",
		   arena_format(arena, "from %s UTC %s", when(arena, exposure, "from"),
				*json_member_text(exposure, "until")
					? arena_format(arena, "until %s UTC",
						       when(arena, exposure, "until"))
					: "and STILL: the log shows no end"));
	if (*json_member_text(exposure, "allocation"))
		print_line(arena, "allocation", json_member_text(exposure, "allocation"));
	print_line(arena, "network",
		   streq(network, "bridge")
			   ? "bridge: it could have been sent anywhere, and that is not on record"
			   : network);
	if (streq(network, "proxy"))
		print_line(arena, "hosts reached", json_joined(arena, exposure, "reached"));
	if (*links_of(arena, exposure))
		print_line(arena, "linked to",
			   arena_format(arena, "%s: it could have gone there, and on from there",
					links_of(arena, exposure)));
	print_line(arena, "writable mounts", json_joined(arena, exposure, "writable_mounts"));
	print_commands(arena, answer, exposure);
}

static void print_held(struct arena *arena, const struct answer *answer, json *held)
{
	json *sent_to = json_object_object_get(held, "sent_to");
	const strings hosts = map_keys(arena, sent_to), pushes = pushes_of(arena, held);

	print_sandbox(arena, answer, held);
	print_line(arena, "held as",
		   arena_format(arena, "%s, from %s UTC; the sandbox had a placeholder",
				json_member_text(held, "name"), when(arena, held, "from")));
	if (json_member_bool(held, "minted"))
		print_line(arena, "minted",
			   *json_member_text(held, "expires")
				   ? arena_format(arena, "for this sandbox, until %s UTC",
						  when(arena, held, "expires"))
				   : "for this sandbox, with no end");
	EACH(host, hosts)
		print_line(arena, host == hosts.v ? "sent only to" : "",
			   arena_format(arena, "%s, in %s request(s)", *host,
					json_count(arena, sent_to, *host)));
	if (!hosts.n)
		print_line(arena, "sent to", "no host");
	if (json_object_object_get(held, "repos"))
		print_line(arena, "repositories", json_joined(arena, held, "repos"));
	EACH(push, pushes)
		print_line(arena, push == pushes.v ? "pushed (UTC)" : "", *push);
	if (*links_of(arena, held))
		print_line(arena, "linked to",
			   arena_format(arena, "%s: those could have had it used",
					links_of(arena, held)));
}

static void print_typed(struct arena *arena, const struct answer *answer, json *typed)
{
	print_sandbox(arena, answer, typed);
	print_line(
		arena, "typed",
		arena_format(arena, "at %s UTC, in record %s, which was %s%s",
			     when(arena, typed, "from"), json_count(arena, typed, "seq"),
			     streq(json_member_text(typed, "decision"), "allow") ? "allowed"
										 : "refused",
			     streq(json_member_text(typed, "on_record"), "in-clear")
				     ? "; the value is IN CLEAR there, for all who can read the log"
				     : ""));
	print_line(arena, "in",
		   shortened(arena, json_member_text(typed, "command"), LONGEST_COMMAND));
}

static void print_saved(struct arena *arena, const struct answer *answer, json *saved)
{
	const char *names = json_joined(arena, saved, "names"),
		   *id = json_member_text(saved, "sandbox_id");
	bool several = answer->coverage.machines.v->is_one_of_several;

	putchar('\n');
	print_line(arena, "image",
		   arena_format(arena, "%s of %s%s%s", *names ? names : "a step of a build",
				json_member_text(saved, "user"), several ? " on " : "",
				several ? json_member_text(saved, "machine") : ""));
	print_line(arena, "ID", json_member_text(saved, "image_id"));
	print_line(arena, *id ? "saved" : "named",
		   arena_format(arena, "at %s UTC%s%s; its files may hold the value",
				when(arena, saved, "from"), *id ? ", from sandbox " : "", id));
}

static void print_stored(struct arena *arena, const struct answer *answer, json *stored)
{
	bool several = answer->coverage.machines.v->is_one_of_several;

	putchar('\n');
	print_line(arena, "files",
		   arena_format(arena, "%s of %s%s%s", store_words(arena, stored),
				json_member_text(stored, "user"), several ? " on " : "",
				several ? json_member_text(stored, "machine") : ""));
	print_line(arena, "may hold it",
		   arena_format(arena, "from %s UTC, by sandbox %s, %s",
				when(arena, stored, "from"), json_member_text(stored, "sandbox_id"),
				*json_member_text(stored, "until")
					? arena_format(arena, "until its removal at %s UTC",
						       when(arena, stored, "until"))
					: "and STILL: the log shows no removal"));
}

static void print_departed(struct arena *arena, const struct answer *answer, json *departed)
{
	bool several = answer->coverage.machines.v->is_one_of_several;

	putchar('\n');
	print_line(arena, "left in",
		   arena_format(arena, "%s of %s%s%s", json_member_text(departed, "image"),
				json_member_text(departed, "user"), several ? " on " : "",
				several ? json_member_text(departed, "machine") : ""));
	print_line(arena, "read out",
		   arena_format(arena, "at %s UTC, for %s", when(arena, departed, "from"),
				json_member_text(departed, "destination")));
}

static void print_summary(const struct answer *answer, json *summary)
{
	const uint64_t *counts = answer->findings.counts;
	bool several = answer->coverage.machines.v->is_one_of_several;
	struct table table = { 0 };

	printf("%s entered %" PRIu64 " sandbox(es) in %s", printable(answer->fingerprint),
	       counts[FOUND_EXPOSED], answer->coverage.machines.n > 1 ? "these logs" : "this log");
	if (counts[FOUND_HELD])
		printf(", was held for %" PRIu64, counts[FOUND_HELD]);
	if (counts[FOUND_TYPED])
		printf(", and was typed in %" PRIu64 " request(s)", counts[FOUND_TYPED]);
	if (counts[FOUND_SAVED])
		printf("; it may be in %d saved image(s)", answer->findings.image_count);
	if (counts[FOUND_DEPARTED])
		printf(", which LEFT in %" PRIu64 " archive(s) or push(es)",
		       counts[FOUND_DEPARTED]);
	if (counts[FOUND_STORED])
		printf("; it may have been left in %" PRIu64 " volume(s) or kept container(s)",
		       counts[FOUND_STORED]);
	puts(json_length(summary) ? "\n" : "");
	if (!json_length(summary))
		return;
	TABLE_ROW(&table, "USER", "EXPOSED", "STILL LIVE", "HELD", "TYPED", "NETWORKS",
		  "FIRST (UTC)", "LAST (UTC)", several ? "MACHINES" : NULL);
	for (size_t i = 0; i < json_length(summary); i++) {
		json *row = json_object_array_get_idx(summary, i);
		const char *networks = json_joined(memory, row, "networks");

		TABLE_ROW(&table, json_member_text(row, "user"), json_count(memory, row, "exposed"),
			  json_count(memory, row, "still_live"), json_count(memory, row, "held"),
			  json_count(memory, row, "typed"), *networks ? networks : "-",
			  when(memory, row, "first"), when(memory, row, "last"),
			  several ? json_joined(memory, row, "machines") : NULL);
	}
	table_print(&table);
	putchar('\n');
}

static void print_scope(const struct answer *answer, json *scope)
{
	for (size_t i = 0; i < json_length(scope); i++) {
		json *read = json_object_array_get_idx(scope, i);

		review_remark(answer->review,
			      format("read: %s record(s) of %s, from %s to %s UTC",
				     json_count(memory, read, "records"),
				     json_member_text(read, "machine"), when(memory, read, "first"),
				     when(memory, read, "last")));
	}
	EACH(gap, answer->coverage.gaps)
		review_remark(answer->review, format("NOT COVERED: %s", *gap));
	review_remark(answer->review,
		      "whether the log is whole is for 'gangway audit verify' to say");
}

static void print_details(const struct answer *answer)
{
	static finding_printer *const printers[FINDING_KINDS] = { print_exposure, print_held,
								  print_typed,	  print_saved,
								  print_stored,	  print_departed };
	static const char *const nouns[FINDING_KINDS] = {
		"sandbox(es) that it entered",	    "sandbox(es) that it was held for",
		"request(s) in which it was typed", "image(s) that may hold it",
		"volume(s) or kept container(s)",   "archive(s) or push(es)"
	};
	const struct findings *findings = &answer->findings;

	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		print_each(answer, kind, printers[kind], "");
		if (findings->counts[kind] > findings->kept[kind].count)
			printf("\nand %" PRIu64 " more %s; --all, --csv and --json have them\n",
			       findings->counts[kind] - findings->kept[kind].count, nouns[kind]);
	}
}

void answer_print(struct answer *answer)
{
	OWNED_JSON json *scope = coverage_finish(&answer->coverage),
			*summary = summary_rows(&answer->findings);

	if (answer->findings.live.dropped)
		strings_add(memory, &answer->coverage.gaps,
			    format("the later records of %" PRIu64
				   " sandbox(es), since too many have no end in the log",
				   answer->findings.live.dropped));
	if (json_output) {
		print_json(answer, summary, scope);
	} else if (answer->review->csv) {
		puts("how,machine,user,sandbox,sandbox_id,image,network,names,from,until,hosts,"
		     "writable_mounts,commands,seq,decision,on_record,command,linked,files,expires,"
		     "repos,refs");
		for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
			print_each(answer, kind, print_csv_row, "");
		print_scope(answer, scope);
	} else {
		print_summary(answer, summary);
		print_scope(answer, scope);
		print_details(answer);
	}
}
