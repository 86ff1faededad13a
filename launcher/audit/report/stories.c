#include "launcher/audit/report/stories.h"

#include "launcher/audit/held.h"
#include "launcher/output/csv.h"

#include <stdio.h>

#define MOST_OF_A_LIST 100

enum {
	EXPOSED,
	HELD,
	TYPED,
	REACHED,
	REFUSED,
	SENT,
	IN_IMAGE,
	LINKED_TO,
	IN_STORE,
	MINTED,
	REPOS,
	PUSHED,
	LISTS
};

static const char *const list_keys[LISTS] = { "exposed",       "held",	 "typed",      "reached",
					      "refused_hosts", "sent",	 "from_image", "by_link",
					      "from_volume",   "minted", "repos",      "pushed" };

struct story {
	bool wanted;
	strings lists[LISTS];
	uint64_t records, commands, failed, denials, marked;
};

static void add_once(struct live_sandbox *sandbox, int which, const char *text)
{
	strings *list = &((struct story *)sandbox->extra)->lists[which];

	if (list->n <= MOST_OF_A_LIST && !strings_have(*list, text))
		strings_add(&sandbox->arena, list,
			    list->n < MOST_OF_A_LIST ? arena_string(&sandbox->arena, text)
						     : OTHERS);
}

static void add_credentials(struct live_sandbox *sandbox, const struct record *record)
{
	struct arena *arena = record->arena;

	EACH_SLICE(variable, record->members[R_ENV]) {
		const struct slice kind = slice_member(variable, "kind");

		if (slice_is(kind, "held") || slice_is(kind, "credential"))
			add_once(sandbox, slice_is(kind, "held") ? HELD : EXPOSED,
				 slice_text(arena, slice_member(variable, "name")));
	}

	const strings paths = record_credential_paths(record);

	EACH(path, paths)
		add_once(sandbox, EXPOSED, *path);
	EACH_SLICE(hidden, record->members[R_HIDDEN])
		add_once(sandbox, TYPED, hidden_name(arena, hidden));
}

static void add_mintings_and_git(struct live_sandbox *sandbox, const struct record *record)
{
	if (record_is_minting(record))
		add_once(sandbox, MINTED,
			 arena_format(record->arena, "%s %s", RECORD_TEXT(record, R_NAME),
				      record_message(record)));
	if (!RECORD_HAS(record, R_REPO))
		return;

	const strings refs = record_ref_words(record);

	add_once(sandbox, REPOS, RECORD_TEXT(record, R_REPO));
	EACH(ref, refs)
		add_once(sandbox, PUSHED,
			 arena_format(record->arena, "%s %s", RECORD_TEXT(record, R_REPO), *ref));
}

void story_add(struct live_sandbox *sandbox, const struct record *record, bool wanted)
{
	if (!sandbox->extra)
		sandbox->extra = arena_alloc(&sandbox->arena, sizeof(struct story));

	struct story *story = sandbox->extra;
	bool allowed = RECORD_IS(record, R_DECISION, "allow"),
	     denied = RECORD_IS(record, R_DECISION, "deny");

	story->wanted |= wanted;
	story->records += !live_command_of(sandbox, record);
	story->commands += allowed && RECORD_HAS(record, R_ARGV);
	story->failed += RECORD_NUMBER(record, R_STATUS) != 0;
	story->denials += denied;
	story->marked += record_is_cut(record) || record_is_suspect(record);
	if (allowed)
		add_credentials(sandbox, record);
	EACH_SLICE(secret, record->members[R_SECRETS])
		add_once(sandbox, secret_is_held(secret) ? HELD : EXPOSED,
			 secret_place(record->arena, secret));
	if (allowed && RECORD_IS(record, R_EVENT, "use")) {
		add_once(sandbox, HELD, RECORD_TEXT(record, R_NAME));
		add_once(sandbox, SENT,
			 arena_format(record->arena, "%s to %s", RECORD_TEXT(record, R_NAME),
				      RECORD_TEXT(record, R_HOST)));
	}
	if (allowed)
		add_mintings_and_git(sandbox, record);
	if (RECORD_HAS(record, R_HOST) &&
	    (denied || (allowed && !RECORD_IS(record, R_EVENT, "lookup"))))
		add_once(sandbox, allowed ? REACHED : REFUSED, RECORD_TEXT(record, R_HOST));
}

void story_inherit(struct live_sandbox *sandbox, enum inheritance how, const char *name,
		   bool wanted)
{
	((struct story *)sandbox->extra)->wanted |= wanted;
	add_once(sandbox,
		 how == BY_LINK	     ? LINKED_TO
		 : how == FROM_STORE ? IN_STORE
				     : IN_IMAGE,
		 name);
}

bool story_has_credentials(const struct live_sandbox *sandbox)
{
	const struct story *story = sandbox->extra;

	return story->lists[EXPOSED].n || story->lists[HELD].n || story->lists[TYPED].n ||
	       sandbox->within.n;
}

json *story_row(const struct live_sandbox *sandbox, const struct record *stop)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct story *story = sandbox->extra;

	if (!story || !story->wanted)
		return NULL;

	json *row = json_object_new_object();

	json_add_text(row, "machine", sandbox->machine->name);
	json_add_text(row, "id", sandbox->id);
	json_add_text(row, "sandbox", sandbox->name);
	json_add_text(row, "user", sandbox->user);
	json_add_text(row, "profile", sandbox->profile);
	json_add_text(row, "image", sandbox->image);
	json_add_text(row, "network", sandbox->network);
	json_add_text(row, "from", sandbox->from);
	json_add_text(row, "until", stop ? RECORD_TEXT(stop, R_TIME) : "");
	json_add_text(row, "cause", stop ? RECORD_TEXT(stop, R_CAUSE) : "");
	for (size_t i = 0; i < LISTS; i++)
		if (story->lists[i].n)
			json_add_texts(row, list_keys[i], story->lists[i]);
	if (sandbox->linked.n)
		json_add_texts(row, "linked", live_links(&scratch, sandbox));
	if (sandbox->writable_mounts.n)
		json_add_texts(row, "writable_mounts", sandbox->writable_mounts);
	json_add_number(row, "records", story->records);
	json_add_number(row, "commands", story->commands);
	json_add_number(row, "failed", story->failed);
	json_add_number(row, "denials", story->denials);
	json_add_number(row, "marked", story->marked);
	return row;
}

void story_print_csv_heading(void)
{
	puts("machine,user,sandbox,sandbox_id,profile,image,network,from,until,cause,exposed,held,"
	     "typed,sent,hosts_reached,hosts_refused,writable_mounts,commands,failed,denials,cut_"
	     "or_suspect,linked,from_image,by_link,from_volume,minted,repos,pushed");
}

void story_print_csv(json *row)
{
	OWNED_ARENA struct arena arena = { 0 };

	CSV_ROW(json_member_text(row, "machine"), json_member_text(row, "user"),
		json_member_text(row, "sandbox"), json_member_text(row, "id"),
		json_member_text(row, "profile"), json_member_text(row, "image"),
		json_member_text(row, "network"), json_member_text(row, "from"),
		json_member_text(row, "until"), json_member_text(row, "cause"),
		json_joined(&arena, row, "exposed"), json_joined(&arena, row, "held"),
		json_joined(&arena, row, "typed"), json_joined(&arena, row, "sent"),
		json_joined(&arena, row, "reached"), json_joined(&arena, row, "refused_hosts"),
		json_joined(&arena, row, "writable_mounts"), json_count(&arena, row, "commands"),
		json_count(&arena, row, "failed"), json_count(&arena, row, "denials"),
		json_count(&arena, row, "marked"), json_joined(&arena, row, "linked"),
		json_joined(&arena, row, "from_image"), json_joined(&arena, row, "by_link"),
		json_joined(&arena, row, "from_volume"), json_joined(&arena, row, "minted"),
		json_joined(&arena, row, "repos"), json_joined(&arena, row, "pushed"));
}
