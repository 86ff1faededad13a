#include "launcher/audit/words.h"

#include "launcher/audit/held.h"
#include "launcher/output/table.h"
#include "model/limits.h"

#include <inttypes.h>

/* More than this many in a row would push the rest of a command out of sight. */
#define LONGEST_BLANK 40
#define MOST_NOTES 8

const char *record_user(const struct record *record)
{
	const char *name = RECORD_TEXT(record, R_USER);

	return *name || !RECORD_HAS(record, R_UID)
		       ? name
		       : arena_format(record->arena, "uid %" PRIu64, RECORD_NUMBER(record, R_UID));
}

static const char *with_blanks_counted(struct arena *arena, const char *text)
{
	strings parts = { 0 };

	for (const char *at = text; *at;) {
		size_t blanks = strspn(at, " \t\r\n");

		if (blanks > LONGEST_BLANK) {
			strings_add(
				arena, &parts,
				arena_format(arena, "%.*s[%zu blanks%s]", (int)(at - text), text,
					     blanks,
					     memchr(at, '\n', blanks) ? ", with line breaks" : ""));
			text = at + blanks;
		}
		at += blanks ? blanks : 1;
	}
	if (!parts.n)
		return text;
	strings_add(arena, &parts, text);
	return strings_join(arena, parts, "");
}

bool record_is_cut(const struct record *record)
{
	return RECORD_HAS(record, R_CUT) || RECORD_HAS(record, R_ARGV_TRUNCATED);
}

/* An earlier release kept only the start, and a denial may keep nothing. */
static bool lacks_its_end(const struct record *record)
{
	EACH_SLICE(cut, record->members[R_CUT])
		if (slice_is(slice_member(cut, "field"), "argv"))
			return false;
	return RECORD_HAS(record, R_ARGV_TRUNCATED);
}

static const char *words_of(struct arena *arena, struct slice list)
{
	strings words = { 0 };

	EACH_SLICE(word, list)
		strings_add(arena, &words, with_blanks_counted(arena, slice_text(arena, word)));
	return shell_words(arena, words);
}

const char *record_command(const struct record *record)
{
	const char *command = words_of(record->arena, record->members[R_ARGV]);

	return *command && lacks_its_end(record) ? arena_format(record->arena, "%s [cut]", command)
						 : command;
}

bool record_is_suspect(const struct record *record)
{
	EACH_SLICE(hidden, record->members[R_HIDDEN])
		if (slice_member(hidden, "suspect").size)
			return true;
	return false;
}

const char *hidden_name(struct arena *arena, struct slice hidden)
{
	const char *name = slice_text(arena, slice_member(hidden, "name")),
		   *reason = slice_text(arena, slice_member(hidden, "reason"));

	return *name && !streq(reason, "token")
		       ? name
		       : arena_format(arena, "(%s%s%s)", name, *name ? " " : "", reason);
}

static const char *place_of(struct arena *arena, struct slice entry)
{
	const char *field = slice_text(arena, slice_member(entry, "field"));

	return streq(field, "argv") ? "" : arena_format(arena, " in the %s", field);
}

static const char *hidden_words(struct arena *arena, struct slice hidden)
{
	static const struct pair reasons[] = {
		{ "credential", "the value of" },   { "named", "a value typed for" },
		{ "token", "a token of the form" }, { "header", "an Authorization header" },
		{ "password", "a password" },	    { "overlap", "secrets that overlap" },
	};
	const char *name = slice_text(arena, slice_member(hidden, "name")),
		   *reason = slice_text(arena, slice_member(hidden, "reason"));

	if (streq(reason, "withheld"))
		return "hidden: a value that the launcher kept back";
	if (streq(reason, "credential") && !*name)
		name = "a credential";
	for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
		if (streq(reason, reasons[i].name))
			reason = reasons[i].value;
	return arena_format(arena, "%s: %" PRIu64 " bytes%s, %s%s%s",
			    slice_member(hidden, "suspect").size ? "SUSPECT, may hide a command"
								 : "hidden",
			    slice_number(slice_member(hidden, "length")), place_of(arena, hidden),
			    reason, *name ? " " : "", name);
}

/* The suspect ones are all told, so that a crowd of others cannot cover one. */
static void add_hidden_notes(const struct record *record, strings *notes)
{
	size_t untold = 0;

	EACH_SLICE(hidden, record->members[R_HIDDEN]) {
		if (slice_member(hidden, "within").size)
			continue;
		if (notes->n < MOST_NOTES || slice_member(hidden, "suspect").size)
			strings_add(record->arena, notes, hidden_words(record->arena, hidden));
		else
			untold++;
	}
	if (untold)
		strings_add(record->arena, notes,
			    arena_format(record->arena, "hidden: %zu more", untold));
}

/* What a command's words alone would not tell. */
static void add_setting_notes(const struct record *record, strings *notes)
{
	struct arena *arena = record->arena;

	if (RECORD_HAS(record, R_BUILTIN))
		strings_add(arena, notes, "builtin");
	if (RECORD_HAS(record, R_PARENT))
		strings_add(arena, notes,
			    arena_format(arena, "asked for by sandbox %.12s",
					 RECORD_TEXT(record, R_PARENT)));
	if (RECORD_HAS(record, R_UNGUARDED))
		strings_add(arena, notes, "UNGUARDED");
	if (RECORD_HAS(record, R_GUARD_STOPPED_SHORT))
		strings_add(arena, notes, "a mount is only partly guarded");
	if (RECORD_HAS(record, R_SEARCH_STOPPED_SHORT))
		strings_add(arena, notes, "the search for secrets stopped short");
	if (RECORD_HAS(record, R_AS_USER))
		strings_add(arena, notes,
			    arena_format(arena, "as %.64s", RECORD_TEXT(record, R_AS_USER)));
	if (RECORD_HAS(record, R_ALLOCATION) &&
	    (RECORD_HAS(record, R_NETWORK) || RECORD_HAS(record, R_REASON)))
		strings_add(
			arena, notes,
			arena_format(arena, "allocation %.64s", RECORD_TEXT(record, R_ALLOCATION)));
	EACH_SLICE(device, record->members[R_DEVICES])
		if (!RECORD_IS(record, R_EVENT, "allocation"))
			strings_add(
				arena, notes,
				arena_format(arena, "device %.200s", slice_text(arena, device)));
	EACH_SLICE(port, record->members[R_PORTS])
		strings_add(arena, notes,
			    arena_format(arena, "port %.128s", slice_text(arena, port)));
	EACH_SLICE(network, record->members[R_JOINS])
		strings_add(arena, notes,
			    arena_format(arena, "in network %.128s", slice_text(arena, network)));
	if (RECORD_HAS(record, R_HEALTH_CHECK))
		strings_add(arena, notes,
			    arena_format(arena, "health check: %s",
					 words_of(arena, record->members[R_HEALTH_CHECK])));
	EACH_SLICE(link, record->members[R_LINKS])
		strings_add(arena, notes,
			    arena_format(arena,
					 RECORD_HAS(record, R_BUILTIN) ? "for a link from %.12s"
								       : "link to %.140s",
					 slice_text(arena, link)));
}

const char *record_notes(const struct record *record)
{
	struct arena *arena = record->arena;
	strings notes = { 0 };

	EACH_SLICE(cut, record->members[R_CUT])
		strings_add(arena, &notes,
			    arena_format(arena,
					 "CUT: %" PRIu64 " of %" PRIu64
					 " bytes%s are not on record",
					 slice_number(slice_member(cut, "length")),
					 slice_number(slice_member(cut, "whole_length")),
					 place_of(arena, cut)));
	if (lacks_its_end(record))
		strings_add(arena, &notes,
			    record->members[R_ARGV].size > strlen("[]")
				    ? "CUT: the command's end is not on record"
				    : "the command is left out, as its sandbox had gone");
	add_hidden_notes(record, &notes);
	add_setting_notes(record, &notes);
	return notes.n ? strings_join(arena, notes, "; ") : "";
}

const char *record_noted_command(const struct record *record)
{
	const char *notes = record_notes(record), *command = record_command(record);

	return *notes ? arena_format(record->arena, "{%s}%s%s", notes, *command ? " " : "", command)
		      : command;
}

const char *secret_place(struct arena *arena, struct slice secret)
{
	return arena_format(arena, "%s in %s", slice_text(arena, slice_member(secret, "name")),
			    slice_text(arena, slice_member(secret, "path")));
}

bool secret_is_held(struct slice secret)
{
	return slice_is(slice_member(secret, "kind"), "held");
}

bool record_is_about_a_resource(const struct record *record)
{
	return RECORD_IS(record, R_EVENT, "volume") || RECORD_IS(record, R_EVENT, "network") ||
	       RECORD_IS(record, R_EVENT, "container");
}

static const char *named_in(const struct record *record)
{
	struct arena *arena = record->arena;
	strings given = { 0 };

	if (RECORD_HAS(record, R_NAME) && !record_is_about_a_resource(record))
		return RECORD_TEXT(record, R_NAME);
	EACH_SLICE(variable, record->members[R_ENV])
		strings_add(
			arena, &given,
			arena_format(
				arena, "%s%s", slice_text(arena, slice_member(variable, "name")),
				slice_is(slice_member(variable, "kind"), "held") ? " (held)" : ""));
	EACH_SLICE(secret, record->members[R_SECRETS])
		strings_add(arena, &given,
			    arena_format(arena, "%s%s", secret_place(arena, secret),
					 secret_is_held(secret) ? " (held)" : ""));
	EACH_SLICE(mount, record->members[R_MOUNTS]) {
		struct slice kind = slice_member(mount, "kind");

		if (slice_is(kind, "credential-file") || slice_is(kind, "socket"))
			strings_add(arena, &given,
				    slice_text(arena, slice_member(mount, "source")));
	}
	return given.n ? strings_join(arena, given, ",") : "";
}

const char *record_given(const struct record *record)
{
	return RECORD_IS(record, R_DECISION, "deny") ? "" : named_in(record);
}

const char *record_refused(const struct record *record)
{
	if (!RECORD_IS(record, R_DECISION, "deny"))
		return "";

	uint64_t more = record_number_of(record, "env_left_out");

	return more ? arena_format(record->arena, "%s (and %" PRIu64 " not named)",
				   named_in(record), more)
		    : named_in(record);
}

const char *record_result(const struct record *record)
{
	if (RECORD_IS(record, R_DECISION, "deny"))
		return arena_format(record->arena, "deny: %s", RECORD_TEXT(record, R_REASON));
	if (RECORD_HAS(record, R_STATUS))
		return arena_format(record->arena, "%s %" PRIu64, RECORD_TEXT(record, R_CAUSE),
				    RECORD_NUMBER(record, R_STATUS));
	if (RECORD_HAS(record, R_COUNT) && !RECORD_IS(record, R_EVENT, "key-shared"))
		return arena_format(record->arena, "%" PRIu64 " records",
				    RECORD_NUMBER(record, R_COUNT));
	return RECORD_TEXT(record, RECORD_HAS(record, R_DECISION) ? R_DECISION : R_CAUSE);
}

/* Where a connection or a request went, or how much passed. */
static const char *traffic_words(const struct record *record)
{
	struct arena *arena = record->arena;
	const char *host = RECORD_TEXT(record, R_HOST), *method = record_text_of(record, "method");
	uint64_t port = record_number_of(record, "port");
	const char *place = port ? arena_format(arena, "%s:%" PRIu64, host, port) : host;

	if (RECORD_IS(record, R_EVENT, "traffic"))
		return arena_format(arena, "%s: %" PRIu64 " bytes sent, %" PRIu64 " received", host,
				    record_number_of(record, "sent"),
				    record_number_of(record, "received"));
	if (!*method)
		return place;
	return arena_format(arena, "%s %s%s%s%s", method, place, record_text_of(record, "path"),
			    slice_member(record->line, "path_truncated").size &&
					    !RECORD_HAS(record, R_CUT)
				    ? " [cut]"
				    : "",
			    record_push_words(record));
}

static const char *prune_words(const struct record *record)
{
	const char *archive = record_text_of(record, "archive"),
		   *fault = record_text_of(record, "fault");

	return arena_format(record->arena, "records %" PRIu64 " to %" PRIu64 " were %s%s%s%s",
			    record_number_of(record, "first_seq"),
			    record_number_of(record, "last_seq"),
			    *archive ? "moved to " : "deleted", archive,
			    *fault ? ", and were NOT WHOLE: " : "", fault);
}

static const char *joined_member(const struct record *record, const char *key)
{
	const struct slice list = slice_member(record->line, key);
	strings texts = { 0 };

	EACH_SLICE(text, list)
		strings_add(record->arena, &texts, slice_text(record->arena, text));
	return strings_join(record->arena, texts, ", ");
}

static const char *image_words(const struct record *record)
{
	const char *names = joined_member(record, "names"),
		   *credentials = joined_member(record, "credentials");

	if (RECORD_IS(record, R_EVENT, "rmi"))
		return arena_format(record->arena, "%s of uid %" PRIu64,
				    *names ? names : "the cache",
				    record_number_of(record, "owner"));
	return arena_format(record->arena, "%s (%.19s), on %s%s%s",
			    *names ? names : "a step of a build",
			    record_text_of(record, "image_id"), record_text_of(record, "base"),
			    *credentials ? "; it may hold " : "", credentials);
}

static const char *allocation_words(const struct record *record)
{
	const char *devices = joined_member(record, "devices");

	return arena_format(
		record->arena, "%s of %s for %s: processors %s, memory %s%s%s%s%s",
		record_text_of(record, "action"), RECORD_TEXT(record, R_ALLOCATION),
		record_text_of(record, "owner_name"), record_text_of(record, "cpuset"),
		limit_format(record->arena, LIMIT_MEMORY, record_number_of(record, "memory")),
		*devices ? ", " : "", devices,
		slice_member(record->line, "late").size ? "; while the broker was down, at " : "",
		slice_member(record->line, "late").size ? record_text_of(record, "at") : "");
}

static const char *guard_words(const struct record *record)
{
	struct arena *arena = record->arena;
	const struct slice actions = slice_member(record->line, "actions");
	strings words = { 0 };

	EACH_SLICE(action, actions)
		strings_add(arena, &words,
			    arena_format(arena, "%s %s",
					 slice_member(action, "to").size ? "set aside"
									 : "took setuid off",
					 slice_text(arena, slice_member(action, "path"))));
	if (RECORD_HAS(record, R_SECRETS))
		strings_add(arena, &words, "a secret came into a mount");
	return strings_join(arena, words, "; ");
}

static bool record_is_about_an_image(const struct record *record)
{
	return RECORD_IS(record, R_EVENT, "save") || RECORD_IS(record, R_EVENT, "tag") ||
	       RECORD_IS(record, R_EVENT, "rmi");
}

bool record_is_approval(const struct record *record)
{
	return RECORD_IS(record, R_EVENT, "approval") && RECORD_IS(record, R_DECISION, "allow");
}

static const char *approval_words(const struct record *record)
{
	const char *until = record_text_of(record, "until");

	return arena_format(record->arena, "%s %s for %s's sandbox%s%s",
			    record_text_of(record, "action"), record_text_of(record, "host"),
			    record_text_of(record, "owner_name"), *until ? ", until " : "",
			    short_time(record->arena, until));
}

const char *record_message(const struct record *record)
{
	if (record_is_approval(record))
		return approval_words(record);
	if (record_is_minting(record))
		return record_minting_words(record);
	if (RECORD_HAS(record, R_HOST))
		return traffic_words(record);
	if (RECORD_IS(record, R_EVENT, "prune") && RECORD_IS(record, R_DECISION, "allow"))
		return prune_words(record);
	if (record_is_about_an_image(record) && RECORD_IS(record, R_DECISION, "allow"))
		return image_words(record);
	if (RECORD_IS(record, R_EVENT, "allocation") && !RECORD_IS(record, R_DECISION, "deny"))
		return allocation_words(record);
	if (record_is_about_a_resource(record) && !RECORD_IS(record, R_DECISION, "deny"))
		return arena_format(record->arena, "%s %s, of uid %" PRIu64,
				    record_text_of(record, "action"), RECORD_TEXT(record, R_NAME),
				    record_number_of(record, "owner"));
	if (RECORD_IS(record, R_EVENT, "guard") && !RECORD_HAS(record, R_DECISION))
		return guard_words(record);
	if (RECORD_IS(record, R_EVENT, "spare") && RECORD_HAS(record, R_SANDBOX_ID))
		return arena_format(record->arena, "%s, of %s", RECORD_TEXT(record, R_SANDBOX_ID),
				    RECORD_TEXT(record, R_IMAGE));
	if (RECORD_IS(record, R_EVENT, "key-replaced"))
		return arena_format(record->arena, "the %s key", record_text_of(record, "key"));
	if (RECORD_IS(record, R_EVENT, "key-shared"))
		return arena_format(
			record->arena, "%" PRIu64 " fingerprint key(s) came in, and %s is in use",
			RECORD_NUMBER(record, R_COUNT), RECORD_TEXT(record, R_FINGERPRINT_KEY));
	return RECORD_TEXT(record, R_MESSAGE);
}

const char *short_time(struct arena *arena, const char *time)
{
	return strlen(time) > 11 ? arena_format(arena, "%.10s %.8s", time, time + 11) : time;
}

const char *shortened(struct arena *arena, const char *text, size_t most)
{
	size_t length = strlen(text), head = most - most / 4, tail = length - most / 4;

	if (length <= most)
		return text;
	while (head && (text[head] & 0xc0) == 0x80)
		head--;
	while ((text[tail] & 0xc0) == 0x80)
		tail++;
	return arena_format(arena, "%.*s[%zu bytes not shown]%s", (int)head, text, tail - head,
			    text + tail);
}

strings record_credential_paths(const struct record *record)
{
	struct arena *arena = record->arena;
	strings paths = { 0 };

	EACH_SLICE(mount, record->members[R_MOUNTS]) {
		const struct slice kind = slice_member(mount, "kind"),
				   holds = slice_member(mount, "holds");

		if (slice_is(kind, "credential-file") || slice_is(kind, "socket"))
			strings_add(arena, &paths,
				    slice_text(arena, slice_member(mount, "source")));
		EACH_SLICE(path, holds)
			strings_add(arena, &paths, slice_text(arena, path));
	}
	return paths;
}

strings record_exposed(const struct record *record)
{
	struct arena *arena = record->arena;
	strings names = { 0 };

	EACH_SLICE(secret, record->members[R_SECRETS])
		if (!secret_is_held(secret))
			strings_add(arena, &names, slice_text(arena, slice_member(secret, "name")));
	if (!RECORD_IS(record, R_DECISION, "allow"))
		return names;
	EACH_SLICE(variable, record->members[R_ENV])
		if (slice_is(slice_member(variable, "kind"), "credential"))
			strings_add(arena, &names,
				    slice_text(arena, slice_member(variable, "name")));

	const strings paths = record_credential_paths(record);

	EACH(path, paths)
		strings_add(arena, &names, *path);
	return names;
}

strings record_image_credentials(const struct record *record)
{
	strings names = { 0 };

	if (!RECORD_IS(record, R_EVENT, "save") && !RECORD_IS(record, R_EVENT, "tag"))
		return names;

	const struct slice listed = slice_member(record->line, "credentials");

	EACH_SLICE(name, listed)
		strings_add(record->arena, &names, slice_text(record->arena, name));
	return names;
}
