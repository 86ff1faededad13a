#include "launcher/audit/trace/findings.h"

#include "launcher/audit/held.h"
#include "model/command.h"
#include "transfer/layer.h"

#define MOST_HOSTS 1000
#define MOST_REFS 1000
#define STORE_PLACE "place"

struct holding {
	const char *name;
	json *finding;
	uint64_t place;
};

/* What is known of the value in one live sandbox. */
struct trail {
	json *exposure; /* NULL until the value has entered */
	uint64_t place, command_count;
	struct spool_list commands;
	strings names, files, reached, stores;
	bool has_reached_stores;
	LIST(struct holding) held;
};

static struct trail *trail_of(struct live_sandbox *sandbox)
{
	if (!sandbox->extra)
		sandbox->extra = arena_alloc(&sandbox->arena, sizeof(struct trail));
	return sandbox->extra;
}

static bool is_ours(const struct findings *findings, struct slice fingerprint)
{
	EACH(own, findings->fingerprints)
		if (slice_is(fingerprint, *own))
			return true;
	return false;
}

static json *summary_of(struct findings *findings, const struct record *record)
{
	json *user = map_entry(findings->users, record_user(record));
	const char *time = RECORD_TEXT(record, R_TIME);

	if (!json_object_object_length(user))
		json_add_text(user, "first", time);
	json_add_text(user, "last", time);
	map_count(map_entry(user, "machines"), record->machine->name, 1);
	return user;
}

/* Returns its place, or 0 if it is only counted. */
static uint64_t count_finding(struct findings *findings, enum finding_kind kind,
			      const struct record *record)
{
	static const char *const keys[FINDING_KINDS] = { "exposed", "held",   "typed",
							 "saved",   "stored", "departed" };

	map_count(summary_of(findings, record), keys[kind], 1);
	return findings->counts[kind]++ < findings->most ? spool_reserve(&findings->kept[kind]) : 0;
}

/* Frees the finding. */
static void keep(uint64_t place, json *finding)
{
	OWNED_ARENA struct arena arena = { 0 };

	if (place)
		spool_fill(place, json_line(&arena, finding));
	json_object_put(finding);
}

static json *new_finding(const struct live_sandbox *sandbox, const struct record *record)
{
	json *finding = json_object_new_object();

	json_add_text(finding, "machine", record->machine->name);
	json_add_text(finding, "sandbox", sandbox ? sandbox->name : RECORD_TEXT(record, R_SANDBOX));
	json_add_text(finding, "sandbox_id", sandbox ? sandbox->id : "");
	if (sandbox && *sandbox->allocation)
		json_add_text(finding, "allocation", sandbox->allocation);
	json_add_text(finding, "user", record_user(record));
	json_add_text(finding, "image", sandbox ? sandbox->image : RECORD_TEXT(record, R_IMAGE));
	json_add_text(finding, "from", RECORD_TEXT(record, R_TIME));
	return finding;
}

static bool has_room_for_command(const struct findings *findings, struct trail *trail)
{
	return trail->command_count++ < findings->most_commands && trail->place;
}

static void keep_command(struct trail *trail, uint64_t seq, const char *time, const char *text)
{
	json *command = json_object_new_object();

	json_add_number(command, "seq", seq);
	json_add_text(command, "time", time);
	json_add_text(command, "command", text);
	keep(spool_reserve(&trail->commands), command);
}

/* Commands that were running already could read it too. */
static struct trail *expose(struct findings *findings, struct live_sandbox *sandbox,
			    const struct record *record)
{
	struct trail *trail = trail_of(sandbox);

	summary_of(findings, record);
	if (trail->exposure)
		return trail;
	trail->exposure = new_finding(sandbox, record);
	trail->place = count_finding(findings, FOUND_EXPOSED, record);
	for (const struct running *command = sandbox->running; command; command = command->next)
		if (has_room_for_command(findings, trail))
			keep_command(trail, command->seq, command->time, command->command);
	trail->command_count += sandbox->forgotten;
	return trail;
}

/* A changed file of the administrator's shows first in a use, not in a forward. */
static json *hold(struct findings *findings, struct live_sandbox *sandbox,
		  const struct record *record, const char *name)
{
	struct trail *trail = trail_of(sandbox);

	summary_of(findings, record);
	EACH(holding, trail->held)
		if (streq(holding->name, name))
			return holding->finding;

	json *finding = new_finding(sandbox, record);

	json_add_text(finding, "name", name);
	json_add_object(finding, "sent_to");
	*PUSH(&sandbox->arena, trail->held) =
		(struct holding){ arena_string(&sandbox->arena, name), finding,
				  count_finding(findings, FOUND_HELD, record) };
	return finding;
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
		if (is_ours(findings, slice_member(hidden, "fingerprint")))
			return "hidden";
	EACH_SLICE(cut, record->members[R_CUT])
		if (is_ours(findings, slice_member(cut, "fingerprint")))
			return "cut";
	return NULL;
}

static void add_typed(struct findings *findings, struct live_sandbox *sandbox,
		      const struct record *record, const char *how)
{
	/* A spare that was made has no decision. */
	bool allowed = RECORD_IS(record, R_DECISION, "allow") ||
		       (RECORD_IS(record, R_EVENT, "spare") && !RECORD_HAS(record, R_DECISION));
	json *finding = new_finding(sandbox, record);

	json_add_number(finding, "seq", RECORD_NUMBER(record, R_SEQ));
	json_add_text(finding, "event", RECORD_TEXT(record, R_EVENT));
	json_add_text(finding, "decision", allowed ? "allow" : "deny");
	json_add_text(finding, "on_record", how);
	json_add_text(finding, "command",
		      RECORD_HAS(record, R_HOST) ? record_message(record)
						 : record_noted_command(record));
	keep(count_finding(findings, FOUND_TYPED, record), finding);
	/* Even a request that the proxy refused shows that the sandbox had the value. */
	if (sandbox && (allowed || RECORD_HAS(record, R_HOST)))
		map_count(expose(findings, sandbox, record)->exposure, "typed", 1);
}

static void add_traffic(struct live_sandbox *sandbox, const struct record *record)
{
	const char *host = RECORD_TEXT(record, R_HOST);
	struct trail *trail = trail_of(sandbox);

	/* Even from before an exposure: the connection may still have been open. */
	if (trail->reached.n <= MOST_HOSTS && !strings_have(trail->reached, host))
		strings_add(&sandbox->arena, &trail->reached,
			    trail->reached.n < MOST_HOSTS ? arena_string(&sandbox->arena, host)
							  : OTHERS);
}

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
	if (!is_ours(findings, slice_member(value, "fingerprint")))
		return;

	json *finding = hold(findings, sandbox, record,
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

static void add_held(struct findings *findings, struct live_sandbox *sandbox,
		     const struct record *record)
{
	add_held_value(findings, sandbox, record, record->line);
	EACH_SLICE(part, record->members[R_WITH])
		add_held_value(findings, sandbox, record, part);
}

static const char *image_key_of(const struct record *record, const char *id)
{
	return arena_format(record->arena, "%zu %s", record->machine->number, id);
}

static const char *image_key(const struct record *record, struct slice id)
{
	return image_key_of(record, slice_text(record->arena, id));
}

static bool may_hold(const struct findings *findings, const struct record *record, struct slice id)
{
	return json_object_object_get(findings->images, image_key(record, id)) != NULL;
}

/* It may be in whatever an exposed sandbox is saved as, and in all that is made from that. */
static void add_image(struct findings *findings, const struct live_sandbox *sandbox,
		      const struct record *record)
{
	const struct trail *trail = sandbox ? sandbox->extra : NULL;
	const struct slice id = slice_member(record->line, "image_id"),
			   names = slice_member(record->line, "names"),
			   sources = slice_member(record->line, "copied_from");
	bool is_in = (trail && trail->exposure) ||
		     may_hold(findings, record, slice_member(record->line, "from_image_id"));

	EACH_SLICE(source, sources)
		is_in |= may_hold(findings, record, source);
	if (!is_in)
		return;

	json *finding = new_finding(sandbox, record), *list = json_add_array(finding, "names");

	map_count(findings->images, image_key(record, id), 1);
	json_add_text(finding, "image", RECORD_TEXT(record, R_IMAGE));
	json_add_text(finding, "image_id", slice_text(record->arena, id));
	json_add_text(finding, "base", record_text_of(record, "base"));
	EACH_SLICE(name, names)
		json_add_text(list, NULL, slice_text(record->arena, name));
	keep(count_finding(findings, FOUND_SAVED, record), finding);
}

static void add_file_secrets(struct findings *findings, struct live_sandbox *sandbox,
			     const struct record *record)
{
	EACH_SLICE(secret, record->members[R_SECRETS]) {
		if (!is_ours(findings, slice_member(secret, "fingerprint")))
			continue;

		const char *place = secret_place(record->arena, secret);

		if (secret_is_held(secret))
			hold(findings, sandbox, record,
			     slice_text(record->arena, slice_member(secret, "name")));
		else if (!strings_have(expose(findings, sandbox, record)->files, place))
			strings_add(&sandbox->arena, &trail_of(sandbox)->files,
				    arena_string(&sandbox->arena, place));
	}
}

/* The last word of a command that runs this one of the guest's, with two after it; or NULL. */
static const char *last_after(const struct record *record, const char *guests_word)
{
	struct slice words[4];
	size_t count = 0;

	EACH_SLICE(word, record->members[R_ARGV])
		if (count++ < ARRAY_LEN(words))
			words[count - 1] = word;
	return count == ARRAY_LEN(words) && slice_is(words[0], GUEST_PROGRAM) &&
			       slice_is(words[1], guests_word)
		       ? slice_text(record->arena, words[3])
		       : NULL;
}

/* It leaves with an image that may hold it, and comes back if that archive is loaded. */
static void add_shipping(struct findings *findings, struct live_sandbox *sandbox,
			 const struct record *record)
{
	const char *destination = last_after(record, GUEST_EXPORT_IMAGE),
		   *source = last_after(record, GUEST_APPLY_LAYER);
	const struct trail *trail = sandbox->extra;

	if (source && json_object_object_get(findings->images, image_key_of(record, source)))
		json_add_text(expose(findings, sandbox, record)->exposure, "in_image", source);
	if (!destination || !trail || !trail->exposure)
		return;

	json *finding = new_finding(sandbox, record);

	json_add_text(finding, "destination", destination);
	keep(count_finding(findings, FOUND_DEPARTED, record), finding);
}

static void add_work(struct findings *findings, struct live_sandbox *sandbox,
		     const struct record *record)
{
	if (json_object_object_length(findings->images) &&
	    may_hold(findings, record, slice_member(record->line, "image_id")))
		json_add_text(expose(findings, sandbox, record)->exposure, "in_image",
			      record_text_of(record, "image_id"));
	if (json_object_object_length(findings->images))
		add_shipping(findings, sandbox, record);
	EACH_SLICE(variable, record->members[R_ENV]) {
		if (!is_ours(findings, slice_member(variable, "fingerprint")))
			continue;

		const char *name = slice_text(record->arena, slice_member(variable, "name"));

		if (slice_is(slice_member(variable, "kind"), "held"))
			hold(findings, sandbox, record, name);
		else if (!strings_have(expose(findings, sandbox, record)->names, name))
			strings_add(&sandbox->arena, &trail_of(sandbox)->names,
				    arena_string(&sandbox->arena, name));
	}

	struct trail *trail = sandbox->extra;

	if (trail && trail->exposure && RECORD_HAS(record, R_ARGV) &&
	    has_room_for_command(findings, trail))
		keep_command(trail, RECORD_NUMBER(record, R_SEQ), RECORD_TEXT(record, R_TIME),
			     record_noted_command(record));
}

static void expose_by_store(struct findings *findings, struct live_sandbox *sandbox,
			    const struct store *store, const struct record *record)
{
	json *stored = json_member(findings->stores, store->key, json_type_object);

	/* A visit to a container's files has a name of its own, so the finding's is used. */
	if (stored)
		strings_add_once(&sandbox->arena, &expose(findings, sandbox, record)->stores,
				 arena_format(&sandbox->arena, "%s %s", store->kind,
					      json_member_text(stored, store->kind)));
}

/* It may be in whatever an exposed sandbox can write, and so in all that has the same. */
static void reach_stores(struct findings *findings, struct live_sandbox *sandbox,
			 const struct record *record)
{
	struct trail *trail = sandbox->extra;

	if (!trail || !trail->exposure || trail->has_reached_stores)
		return;
	trail->has_reached_stores = true;
	EACH(store, sandbox->stores) {
		if (!store->is_writable || json_object_object_get(findings->stores, store->key))
			continue;

		json *finding =
			json_add(findings->stores, store->key, new_finding(sandbox, record));

		json_add_text(finding, store->kind, store->name);
		json_add_number(finding, STORE_PLACE,
				count_finding(findings, FOUND_STORED, record));
		for (struct live_sandbox *other = findings->live.oldest; other;
		     other = other->newer) {
			if (other == sandbox || !stores_find(other->stores, store->key))
				continue;
			expose_by_store(findings, other, store, record);
			reach_stores(findings, other, record);
		}
	}
}

/* `removal` is NULL if the log shows none. */
static void complete_store(json *finding, const struct record *removal)
{
	const uint64_t place = (uint64_t)json_member_number(finding, STORE_PLACE);

	json_object_object_del(finding, STORE_PLACE);
	json_object_object_add(finding, "until",
			       removal ? json_text(RECORD_TEXT(removal, R_TIME)) : NULL);
	keep(place, json_object_get(finding));
}

static void note_removal(struct findings *findings, const struct record *record)
{
	const char *key = store_removed_by(record);

	if (!key || !json_object_object_get(findings->stores, key))
		return;
	complete_store(json_object_object_get(findings->stores, key), record);
	json_object_object_del(findings->stores, key);
}

static void add_allowed(struct findings *findings, struct live_sandbox *sandbox,
			const struct record *record)
{
	if (RECORD_IS(record, R_EVENT, "use") || record_is_minting(record))
		add_held(findings, sandbox, record);
	else if (RECORD_HAS(record, R_HOST))
		add_traffic(sandbox, record);
	else
		add_work(findings, sandbox, record);
}

void findings_add(struct findings *findings, const struct record *record)
{
	struct live_sandbox *sandbox = live_find(&findings->live, record);
	const char *how = how_typed(findings, record);

	if (how)
		add_typed(findings, sandbox, record, how);
	if (sandbox && RECORD_HAS(record, R_NETWORK))
		EACH(store, sandbox->stores)
			expose_by_store(findings, sandbox, store, record);
	if (sandbox)
		add_file_secrets(findings, sandbox, record);
	if ((RECORD_IS(record, R_EVENT, "save") || RECORD_IS(record, R_EVENT, "tag")) &&
	    RECORD_IS(record, R_DECISION, "allow"))
		add_image(findings, sandbox, record);
	else if (sandbox && RECORD_IS(record, R_DECISION, "allow"))
		add_allowed(findings, sandbox, record);
	if (sandbox)
		reach_stores(findings, sandbox, record);
	note_removal(findings, record);
	live_update(&findings->live, sandbox, record);
}

static void add_links(json *finding, const struct live_sandbox *sandbox)
{
	json *list = json_add_array(finding, "linked");

	EACH(other, sandbox->linked) {
		json *entry = json_add_object(list, NULL);

		json_add_text(entry, "sandbox", other->name);
		json_add_text(entry, "sandbox_id", other->id);
		json_add_text(entry, "network", other->network);
	}
}

static void complete_exposure(struct findings *findings, const struct live_sandbox *sandbox,
			      const struct record *stop)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct trail *trail = sandbox->extra;
	json *exposure = trail->exposure,
	     *user = map_entry(findings->users, json_member_text(exposure, "user"));

	map_count(user, "still_live", !stop);
	map_count(map_entry(user, "networks"), sandbox->network, 1);
	if (stop)
		json_add_text(exposure, "until", RECORD_TEXT(stop, R_TIME));
	else
		json_object_object_add(exposure, "until", NULL);
	json_add_text(exposure, "network", sandbox->network);
	json_add_texts(exposure, "writable_mounts", sandbox->writable_mounts);
	json_add_texts(exposure, "names", trail->names);
	if (trail->files.n)
		json_add_texts(exposure, "files", trail->files);
	if (trail->stores.n)
		json_add_texts(exposure, "in_stores", trail->stores);
	add_links(exposure, sandbox);
	EACH(other, sandbox->linked)
		map_count(map_entry(user, "networks"),
			  arena_format(&scratch, "%s by a link", other->network), 1);
	strings_sort(trail->reached);
	json_add_texts(exposure, "reached", trail->reached);
	json_add_number(exposure, "command_count", trail->command_count);
	json_add_number(exposure, COMMANDS_PLACE, trail->commands.first);
	keep(trail->place, exposure);
}

static void retire(void *context, struct live_sandbox *sandbox, const struct record *stop)
{
	const struct trail *trail = sandbox->extra;

	if (!trail)
		return;
	if (trail->exposure)
		complete_exposure(context, sandbox, stop);
	EACH(holding, trail->held) {
		add_links(holding->finding, sandbox);
		keep(holding->place, holding->finding);
	}
}

static struct slice longest_plain_part(const char *value)
{
	struct slice longest = { value, 0 };

	for (size_t size; *value; value += size ? size : 1) {
		size = strspn(value, LETTERS DIGITS " !#$%&'()*+,-./:;<=>?@[]^_`{|}~");
		if (size > longest.size)
			longest = (struct slice){ value, size };
	}
	return longest;
}

void findings_begin(struct findings *findings)
{
	if (findings->value)
		findings->plain = longest_plain_part(findings->value);
	findings->live = (struct live_table){ retire, findings, .keeps_commands = true };
	findings->users = json_object_new_object();
	findings->images = json_object_new_object();
	findings->stores = json_object_new_object();
}

void findings_finish(struct findings *findings)
{
	live_finish(&findings->live);
	findings->image_count = json_object_object_length(findings->images);
	json_object_put(findings->images);
	for (const struct lh_entry *entry = json_object_get_object(findings->stores)->head; entry;
	     entry = entry->next)
		complete_store(json_object_object_get(findings->stores, entry->k), NULL);
	json_object_put(findings->stores);
}
