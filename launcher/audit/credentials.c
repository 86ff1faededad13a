#include "launcher/audit/credentials.h"

#include "launcher/audit/held.h"
#include "launcher/output/csv.h"
#include "launcher/output/table.h"

#include <stdio.h>

/* Different values are counted up to this many for each row that there may be. */
#define VALUES_FOR_A_ROW 10
#define MOST_ROWS 100000
#define MOST_OF_A_SET 100

struct sighting {
	const struct record *record;
	const struct live_sandbox *sandbox;
	const char *kind, *name;
	struct slice fingerprint;
	const char *path; /* of the file that it was found in, or NULL */
};

struct counting {
	struct tally tally;
	struct live_table live;
};

struct tally tally_new(const struct filter *filter, size_t most_rows)
{
	return (struct tally){ filter, most_rows, .entries = json_object_new_object() };
}

static void add_to_set(json *entry, const char *key, const char *item)
{
	json *set = map_entry(entry, key);

	map_count(set,
		  json_object_object_get(set, item) ||
				  json_object_object_length(set) < MOST_OF_A_SET
			  ? item
			  : OTHERS,
		  1);
}

static json *entry_for(struct tally *tally, const struct sighting *seen)
{
	const struct record *record = seen->record;
	const char *name = seen->name, *user = record_user(record),
		   *time = RECORD_TEXT(record, R_TIME);
	json *by_user = json_object_object_get(tally->entries, name);

	if (tally->rows >= tally->most_rows && !json_object_object_get(by_user, user)) {
		user = OTHERS;
		name = by_user ? name : OTHERS;
	}

	json *entry = map_entry(map_entry(map_entry(tally->entries, name), user), seen->kind);

	if (!json_object_object_length(entry)) {
		tally->rows++;
		json_add_text(entry, "first", time);
	}
	json_add_text(entry, "last", time);
	if (seen->sandbox)
		add_to_set(entry, "networks", seen->sandbox->network);
	add_to_set(entry, "machines", record->machine->name);
	if (seen->path)
		add_to_set(entry, "paths", seen->path);
	if (!seen->fingerprint.size)
		return entry;

	json *values = map_entry(entry, "values");
	const char *value = slice_text(record->arena, seen->fingerprint);

	if (json_object_object_get(values, value))
		return entry;
	if (tally->values++ < VALUES_FOR_A_ROW * tally->most_rows ||
	    !json_object_object_length(values))
		map_count(values, value, 1);
	else
		json_add_bool(entry, "values_at_least", true);
	return entry;
}

static size_t count(struct tally *tally, struct sighting seen, const char *kind, const char *name,
		    struct slice fingerprint)
{
	seen.kind = kind;
	seen.name = name;
	seen.fingerprint = fingerprint;
	if (tally->filter->variable && !streq(name, tally->filter->variable))
		return 0;

	json *entry = entry_for(tally, &seen);

	map_count(entry, "count", 1);
	/* A held one was never in the sandbox, so its network could not have carried it off. */
	map_count(entry, "with_network",
		  !streq(kind, "held") && !streq(seen.sandbox->network, "none") &&
			  !streq(seen.sandbox->network, "unknown"));
	add_to_set(entry, "images", seen.sandbox->image);
	return 1;
}

static size_t count_secret(struct tally *tally, struct sighting seen, struct slice secret)
{
	struct arena *arena = seen.record->arena;

	seen.path = slice_text(arena, slice_member(secret, "path"));
	return count(tally, seen, secret_is_held(secret) ? "held" : "in-file",
		     slice_text(arena, slice_member(secret, "name")),
		     slice_member(secret, "fingerprint"));
}

/* A use or a minting. */
static void count_held(struct tally *tally, const struct record *record,
		       const struct live_sandbox *sandbox, struct slice value)
{
	const char *name = slice_text(record->arena, slice_member(value, "name"));

	if (tally->filter->variable && !streq(name, tally->filter->variable))
		return;

	json *entry = entry_for(tally, &(struct sighting){ record, sandbox, "held", name,
							   slice_member(value, "fingerprint") });

	map_count(entry, record_is_minting(record) ? "mintings" : "uses", 1);
	if (RECORD_HAS(record, R_HOST))
		add_to_set(entry, "hosts", RECORD_TEXT(record, R_HOST));
	if (RECORD_HAS(record, R_REPO))
		add_to_set(entry, "repos", RECORD_TEXT(record, R_REPO));
	EACH_SLICE(change, record->members[R_REFS])
		add_to_set(entry, "refs",
			   arena_format(record->arena, "%s %s", RECORD_TEXT(record, R_REPO),
					slice_text(record->arena, slice_member(change, "ref"))));
}

static void count_image(struct tally *tally, const struct record *record)
{
	const strings names = record_image_credentials(record);

	EACH(name, names) {
		if ((tally->filter->variable && !streq(*name, tally->filter->variable)) ||
		    !filter_passes(tally->filter, record))
			continue;

		json *entry = entry_for(tally, &(struct sighting){ record, NULL, "image", *name });

		map_count(entry, "count", 1);
		add_to_set(entry, "images", RECORD_TEXT(record, R_IMAGE));
	}
}

void tally_inherit(struct tally *tally, const struct live_sandbox *sandbox,
		   const struct record *record, enum inheritance how, const char *name)
{
	if (filter_passes_inherited(tally->filter, record, sandbox, name))
		count(tally, (struct sighting){ record, sandbox },
		      how == BY_LINK	  ? "by-link"
		      : how == FROM_STORE ? "from-volume"
					  : "from-image",
		      name, (struct slice){ 0 });
}

size_t tally_add(struct tally *tally, const struct record *record,
		 const struct live_sandbox *sandbox)
{
	const struct sighting seen = { record, sandbox };
	const struct slice none = { 0 };
	struct arena *arena = record->arena;
	size_t counted = 0;

	count_image(tally, record);
	if (!sandbox ||
	    !(RECORD_IS(record, R_DECISION, "allow") || RECORD_HAS(record, R_SECRETS)) ||
	    !filter_passes(tally->filter, record))
		return 0;
	EACH_SLICE(secret, record->members[R_SECRETS])
		counted += count_secret(tally, seen, secret);
	if (RECORD_IS(record, R_EVENT, "use") || record_is_minting(record))
		count_held(tally, record, sandbox, record->line);
	EACH_SLICE(part, record->members[R_WITH])
		count_held(tally, record, sandbox, part);
	EACH_SLICE(variable, record->members[R_ENV]) {
		const struct slice kind = slice_member(variable, "kind");

		if (slice_is(kind, "held") || slice_is(kind, "credential"))
			counted += count(tally, seen, slice_is(kind, "held") ? "held" : "variable",
					 slice_text(arena, slice_member(variable, "name")),
					 slice_member(variable, "fingerprint"));
	}
	EACH_SLICE(mount, record->members[R_MOUNTS]) {
		const struct slice kind = slice_member(mount, "kind"),
				   holds = slice_member(mount, "holds");

		if (slice_is(kind, "credential-file") || slice_is(kind, "socket"))
			counted += count(tally, seen, slice_is(kind, "socket") ? "socket" : "file",
					 slice_text(arena, slice_member(mount, "source")), none);
		EACH_SLICE(held, holds)
			counted += count(tally, seen, "file", slice_text(arena, held), none);
	}
	EACH_SLICE(hidden, record->members[R_HIDDEN])
		if (!slice_is(slice_member(hidden, "reason"), "overlap"))
			count(tally, seen, "typed", hidden_name(arena, hidden),
			      slice_member(hidden, "fingerprint"));
	return counted;
}

static void add_row(json *rows, const char *name, const char *user, const char *kind, json *entry)
{
	static const char *const sets[] = { "images", "networks", "machines" };
	OWNED_ARENA struct arena arena = { 0 };
	json *row = json_add_object(rows, NULL), *values = json_object_object_get(entry, "values");

	json_add_text(row, "name", name);
	json_add_text(row, "user", user);
	json_add_text(row, "kind", kind);
	json_add_number(row, "count", (uint64_t)json_member_number(entry, "count"));
	json_add_text(row, "first", json_member_text(entry, "first"));
	json_add_text(row, "last", json_member_text(entry, "last"));
	json_add_number(row, "with_network", (uint64_t)json_member_number(entry, "with_network"));
	if (values)
		json_add_number(row, "values", (uint64_t)json_object_object_length(values));
	if (json_member_bool(entry, "values_at_least"))
		json_add_bool(row, "values_at_least", true);
	for (size_t i = 0; i < ARRAY_LEN(sets); i++)
		json_add_texts(row, sets[i],
			       map_keys(&arena, json_object_object_get(entry, sets[i])));
	if (json_object_object_get(entry, "paths"))
		json_add_texts(row, "paths",
			       map_keys(&arena, json_object_object_get(entry, "paths")));
	if (!streq(kind, "held"))
		return;
	json_add_number(row, "uses", (uint64_t)json_member_number(entry, "uses"));
	json_add_texts(row, "hosts", map_keys(&arena, json_object_object_get(entry, "hosts")));
	if (json_member_number(entry, "mintings"))
		json_add_number(row, "mintings", (uint64_t)json_member_number(entry, "mintings"));
	for (const char *const *key = (const char *[]){ "repos", "refs", NULL }; *key; key++)
		if (json_object_object_get(entry, *key))
			json_add_texts(row, *key,
				       map_keys(&arena, json_object_object_get(entry, *key)));
}

/* Where it was exposed comes before where it was held. */
json *tally_rows(struct tally *tally)
{
	static const char *const kinds[] = { "variable", "in-file", "file",	  "socket",
					     "typed",	 "image",   "from-image", "from-volume",
					     "by-link",	 "held" };
	OWNED_ARENA struct arena arena = { 0 };
	json *rows = json_object_new_array();
	const strings names = map_keys(&arena, tally->entries);

	EACH(name, names) {
		json *by_user = map_entry(tally->entries, *name);
		const strings users = map_keys(&arena, by_user);

		EACH(user, users) {
			json *by_kind = map_entry(by_user, *user);

			for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
				if (json_object_object_get(by_kind, kinds[i]))
					add_row(rows, *name, *user, kinds[i],
						map_entry(by_kind, kinds[i]));
			json_object_object_del(by_user, *user);
		}
	}
	json_object_put(tally->entries);
	return rows;
}

static void visit(void *context, const struct record *record)
{
	struct counting *counting = context;
	struct live_sandbox *sandbox = live_find(&counting->live, record);

	tally_add(&counting->tally, record, sandbox);
	live_update(&counting->live, sandbox, record);
}

static void inherit(void *context, struct live_sandbox *sandbox, const struct record *record,
		    enum inheritance how, const char *name)
{
	tally_inherit(&((struct counting *)context)->tally, sandbox, record, how, name);
}

static const char *values_in(json *row, const char *otherwise)
{
	return json_object_object_get(row, "values")
		       ? format("%s%s", json_count(memory, row, "values"),
				json_member_bool(row, "values_at_least") ? " or more" : "")
		       : otherwise;
}

static const char *held_words(json *row)
{
	const char *mintings = json_count(memory, row, "mintings"),
		   *hosts = json_joined(memory, row, "hosts");
	const char *repos = json_joined(memory, row, "repos"),
		   *refs = json_joined(memory, row, "refs");

	return format("%s, and %s%s%s%s%s",
		      *mintings ? format("minted %s time(s)", mintings) : "held",
		      *hosts ? format("sent only to %s in %s request(s)", hosts,
				      json_count(memory, row, "uses"))
			     : "not sent",
		      *repos ? "; repositories: " : "", repos, *refs ? "; pushed: " : "", refs);
}

static const char *whereabouts(json *row)
{
	json *hosts = json_object_object_get(row, "hosts");
	const char *kind = json_member_text(row, "kind");

	if (streq(kind, "image"))
		return "may be in the image's files";
	if (text_after(kind, "from-") || streq(kind, "by-link"))
		return format("may have reached the sandbox %s; network: %s",
			      streq(kind, "by-link")	  ? "through a link or a network"
			      : streq(kind, "from-image") ? "in its image"
							  : "in a volume or a kept container",
			      json_joined(memory, row, "networks"));
	if (!hosts)
		return format("exposed to the sandbox%s%s; network: %s",
			      json_object_object_get(row, "paths") ? " in " : "",
			      json_joined(memory, row, "paths"),
			      json_joined(memory, row, "networks"));
	return held_words(row);
}

static void print_table(json *rows, bool several)
{
	struct table table = { 0 };

	TABLE_ROW(&table, "CREDENTIAL", "KIND", "USER", "TIMES", "WITH NETWORK", "VALUES",
		  "FIRST (UTC)", "LAST (UTC)", "IMAGES", "WHERE", several ? "MACHINES" : NULL);
	for (size_t i = 0; i < json_length(rows); i++) {
		json *row = json_object_array_get_idx(rows, i);
		const char *images = json_joined(memory, row, "images");

		TABLE_ROW(&table, json_member_text(row, "name"), json_member_text(row, "kind"),
			  json_member_text(row, "user"), json_count(memory, row, "count"),
			  json_count(memory, row, "with_network"), values_in(row, "-"),
			  short_time(memory, json_member_text(row, "first")),
			  short_time(memory, json_member_text(row, "last")), *images ? images : "-",
			  whereabouts(row), several ? json_joined(memory, row, "machines") : NULL);
	}
	table_print(&table);
	fflush(stdout);
	if (!json_length(rows))
		text_say("no record that was read, and fits, shows a credential; stdin is not "
			 "on record, nor any file but those that are searched for secrets");
}

static void print_csv(json *rows)
{
	puts("credential,kind,user,times,with_network,values,first,last,images,networks,uses,hosts,"
	     "machines,paths,mintings,repos,refs");
	for (size_t i = 0; i < json_length(rows); i++) {
		json *row = json_object_array_get_idx(rows, i);

		CSV_ROW(json_member_text(row, "name"), json_member_text(row, "kind"),
			json_member_text(row, "user"), json_count(memory, row, "count"),
			json_count(memory, row, "with_network"), values_in(row, ""),
			json_member_text(row, "first"), json_member_text(row, "last"),
			json_joined(memory, row, "images"), json_joined(memory, row, "networks"),
			json_count(memory, row, "uses"), json_joined(memory, row, "hosts"),
			json_joined(memory, row, "machines"), json_joined(memory, row, "paths"),
			json_count(memory, row, "mintings"), json_joined(memory, row, "repos"),
			json_joined(memory, row, "refs"));
	}
}

int audit_credentials_main(struct args *args)
{
	struct review review = { 0 };
	struct filter filter = { 0 };

	while (args_at_option(args))
		if (!review_option(args, &review) && !filter_option(args, &filter))
			args_reject(args);

	const machines all = review_machines(args, &review);
	struct counting counting = { tally_new(&filter, MOST_ROWS) };

	counting.live = (struct live_table){ .context = &counting, .inherit = inherit };
	log_read(&(struct reading){ all, visit, &counting });
	live_finish(&counting.live);

	OWNED_JSON json *rows = tally_rows(&counting.tally);

	if (json_output)
		json_print(json_object_get(rows));
	else if (review.csv)
		print_csv(rows);
	else
		print_table(rows, all.v->is_one_of_several);
	return 0;
}
