/* The value in the proxy's hands: where it was sent, and the refs that it moved. */
#include "launcher/audit/trace/trail.h"

#include "launcher/audit/held.h"

#define MOST_REFS 1000

static void add_git(json *finding, const struct record *record)
{
	json *repos = map_entry(finding, "repos");
	json *refs =
		json_member(finding, "refs", json_type_array) ?: json_add_array(finding, "refs");
	const char *repo = RECORD_TEXT(record, R_REPO);

	map_count(repos,
		  json_object_object_length(repos) < MOST_HOSTS ||
				  json_object_object_get(repos, repo)
			  ? repo
			  : OTHERS,
		  1);
	if (slice_member(record->line, "refs_incomplete").size)
		map_count(finding, "pushes_not_read", 1);
	EACH_SLICE(change, record->members[R_REFS]) {
		map_count(finding, "ref_count", 1);
		if (json_length(refs) == MOST_REFS)
			continue;

		json *entry = json_add(refs, NULL, json_parse(change.at, change.size));

		json_add_text(entry, "repo", repo);
		json_add_text(entry, "time", RECORD_TEXT(record, R_TIME));
	}
}

/* A use or a minting. `value` is the record itself, or one of a key's other parts. */
static void add_held_value(struct findings *findings, struct live_sandbox *sandbox,
			   const struct record *record, struct slice value)
{
	if (!findings_is_sought(findings, slice_member(value, "fingerprint")))
		return;

	json *finding = trail_hold(findings, sandbox, record,
				   slice_text(record->arena, slice_member(value, "name")));

	if (record_is_minting(record)) {
		json_add_bool(finding, "minted", true);
		json_add_text(finding, "expires", record_text_of(record, "expires"));
		return;
	}
	map_count(map_entry(finding, "sent_to"), RECORD_TEXT(record, R_HOST), 1);
	if (RECORD_HAS(record, R_REPO))
		add_git(finding, record);
}

void uses_add(struct findings *findings, struct live_sandbox *sandbox, const struct record *record)
{
	add_held_value(findings, sandbox, record, record->line);
	EACH_SLICE(part, record->members[R_WITH])
		add_held_value(findings, sandbox, record, part);
}
