/* The value in a caller's own words. */
#include "launcher/audit/trace/trail.h"

struct slice typed_plain_part(const char *value)
{
	struct slice longest = { value, 0 };

	for (size_t size; *value; value += size ? size : 1) {
		size = strspn(value, LETTERS DIGITS " !#$%&'()*+,-./:;<=>?@[]^_`{|}~");
		if (size > longest.size)
			longest = (struct slice){ value, size };
	}
	return longest;
}

/* In any string of a member, however deep, and in an object's keys too. */
static bool holds_text(const struct record *record, struct slice member, const char *value)
{
	for (size_t from = 0, to; from < member.size; from = to + 1) {
		to = from;
		if (member.at[from] != '"')
			continue;
		for (to++; member.at[to] != '"'; to++)
			to += member.at[to] == '\\';
		if (strstr(slice_text(record->arena,
				      (struct slice){ member.at + from, to + 1 - from }),
			   value))
			return true;
	}
	return false;
}

/* Only where a caller's text can stand: the log's own words were typed by nobody. */
static bool has_typed(const struct record *record, struct slice object, const char *value)
{
	static const char *const keys[] = {
		"argv",	   "message",  "sandbox",    "host",	     "workdir",	 "path",  "method",
		"labels",  "hostname", "job",	     "as_user",	     "hosts",	 "ports", "links",
		"ulimits", "tmpfs",    "devices",    "cpuset",	     "narrowed", "image", "names",
		"dropped", "profile",  "allocation", "health_check", "joins",	 "name",  "repo",
		"repos",   "refs",     NULL
	};
	const struct slice mounts = slice_member(object, "mounts");
	struct slice members[ARRAY_LEN(keys)];

	if (!scan_object(object, keys, members))
		return false;
	for (size_t i = 0; keys[i]; i++)
		if (holds_text(record, members[i], value))
			return true;
	EACH_SLICE(mount, mounts)
		if (holds_text(record, slice_member(mount, "source"), value) ||
		    holds_text(record, slice_member(mount, "target"), value))
			return true;
	EACH_SLICE(variable, record->members[R_ENV])
		if (holds_text(record, slice_member(variable, "name"), value))
			return true;
	return false;
}

/* An earlier release hid less, and no release knows every form of secret. */
static bool shows_in_clear(const struct findings *findings, const struct record *record)
{
	bool is_spare = RECORD_IS(record, R_EVENT, "spare");

	if (!findings->value || (!RECORD_HAS(record, R_DECISION) && !is_spare) ||
	    !memmem(record->line.at, record->line.size, findings->plain.at, findings->plain.size))
		return false;
	return has_typed(record, record->line, findings->value) ||
	       (is_spare &&
		has_typed(record, slice_member(record->line, "settings"), findings->value));
}

/* "hidden", "cut" or "in-clear", or NULL if it was not typed here. */
static const char *how_typed(const struct findings *findings, const struct record *record)
{
	if (shows_in_clear(findings, record))
		return "in-clear";
	EACH_SLICE(hidden, record->members[R_HIDDEN])
		if (findings_is_sought(findings, slice_member(hidden, "fingerprint")))
			return "hidden";
	EACH_SLICE(cut, record->members[R_CUT])
		if (findings_is_sought(findings, slice_member(cut, "fingerprint")))
			return "cut";
	return NULL;
}

void typed_add(struct findings *findings, struct live_sandbox *sandbox, const struct record *record)
{
	const char *how = how_typed(findings, record);

	if (!how)
		return;

	/* A spare that was made has no decision. */
	bool allowed = RECORD_IS(record, R_DECISION, "allow") ||
		       (RECORD_IS(record, R_EVENT, "spare") && !RECORD_HAS(record, R_DECISION));
	json *finding = finding_new(sandbox, record);

	json_add_number(finding, "seq", RECORD_NUMBER(record, R_SEQ));
	json_add_text(finding, "event", RECORD_TEXT(record, R_EVENT));
	json_add_text(finding, "decision", allowed ? "allow" : "deny");
	json_add_text(finding, "on_record", how);
	json_add_text(finding, "command",
		      RECORD_HAS(record, R_HOST) ? record_message(record)
						 : record_noted_command(record));
	finding_keep(finding_count(findings, FOUND_TYPED, record), finding);
	/* Even a request that the proxy refused shows that the sandbox had the value. */
	if (sandbox && (allowed || RECORD_HAS(record, R_HOST)))
		map_count(trail_expose(findings, sandbox, record)->exposure, "typed", 1);
}
