/* Users choose the hosts that they are refused and the repositories that they push to, so each has
 * a bound on how many are named. */
#include "audit/log/counts.h"

#include "common/directory.h"
#include "common/json.h"
#include "common/json_line.h"
#include "common/scan.h"
#include "ipc/counts.h"

#define MOST_NAMED 32

enum { EVENT, DECISION, UID, USER, REASON, HOST, COUNT, NAME, REPO, REFS, MEMBERS };

static const char *const keys[MEMBERS + 1] = { "event", "decision", "uid",  "user", "reason",
					       "host",	"count",    "name", "repo", "refs" };
static json *counts;
static int place;
static bool changed;

static json *part_of(json *parent, const char *key)
{
	json *part = json_object_object_get(parent, key);

	return part ? part : json_add_object(parent, key);
}

static void add_to(json *parent, const char *key, uint64_t more)
{
	json *count = json_object_object_get(parent, key);

	json_object_int_inc(count ? count : json_add_number(parent, key, 0), (int64_t)more);
	changed = true;
}

void counts_open(int directory)
{
	place = directory;
	counts = json_object_new_object();
	add_to(counts, "started", (uint64_t)(clock_wall() / SECOND));
}

static void count_chosen(json *by_name, const char *name, uint64_t more)
{
	bool has_room = json_object_object_get(by_name, name) ||
			json_object_object_length(by_name) < MOST_NAMED;

	add_to(by_name, has_room ? name : "(others)", more);
}

static void count_credential(json *user, const struct slice members[MEMBERS])
{
	OWNED_ARENA struct arena arena = { 0 };
	const bool is_minting = slice_is(members[EVENT], "mint");
	uint64_t refs = 0;

	if (is_minting || slice_is(members[EVENT], "use"))
		add_to(part_of(user, is_minting ? "mintings" : "credential_uses"),
		       slice_text(&arena, members[NAME]), 1);
	EACH_SLICE(ref, members[REFS])
		refs++;
	if (refs)
		count_chosen(part_of(user, "pushed_refs"), slice_text(&arena, members[REPO]), refs);
}

static void count_record(struct slice line)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct slice members[MEMBERS];

	if (!scan_object(line, keys, members))
		return;
	add_to(counts, "records", 1);
	if (slice_is(members[EVENT], "suppressed"))
		add_to(counts, "suppressed", slice_number(members[COUNT]));
	if (!members[USER].size)
		return;

	/* Those without an account have no name, and so share one entry. */
	json *user = part_of(part_of(counts, "users"), slice_text(&arena, members[USER]));

	if (!json_object_object_length(user))
		json_add_number(user, "uid", slice_number(members[UID]));
	if (members[DECISION].size)
		add_to(part_of(user, "requests"), slice_text(&arena, members[EVENT]), 1);
	if (slice_is(members[DECISION], "allow"))
		count_credential(user, members);
	if (!slice_is(members[DECISION], "deny"))
		return;
	add_to(part_of(user, "denials"), slice_text(&arena, members[REASON]), 1);
	if (members[HOST].size)
		count_chosen(part_of(user, "refused_hosts"), slice_text(&arena, members[HOST]), 1);
}

void counts_add_records(const char *members)
{
	for (size_t size; counts && *members; members += size + (members[size] != 0)) {
		size = strcspn(members, "\n");
		count_record((struct slice){ members, size });
	}
}

void counts_add_sync(int64_t microseconds)
{
	if (!counts)
		return;

	json *syncs = part_of(counts, "syncs");

	add_to(syncs, "count", 1);
	add_to(syncs, "microseconds", (uint64_t)microseconds);
	for (size_t i = 0; i < ARRAY_LEN(sync_buckets); i++)
		if (microseconds <= sync_buckets[i].microseconds)
			add_to(syncs, sync_buckets[i].seconds, 1);
}

void counts_publish(void)
{
	OWNED_ARENA struct arena arena = { 0 };

	if (!counts || !changed)
		return;

	const char *text = json_line(&arena, counts);

	changed = directory_replace_file(place, COUNTS_NAME, text, strlen(text), 0640, false) < 0;
}
