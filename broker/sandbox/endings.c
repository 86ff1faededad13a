/* A fixed table, in memory only. The log is the lasting answer, but users cannot read that. */
#include "broker/sandbox/endings.h"

#include "common/threads.h"

#include <inttypes.h>
#include <stdio.h>

/* So that one user's sandboxes cannot push out everyone else's. */
#define MOST_FOR_ONE_USER 32
#define OUTPUT_LIFETIME HOUR

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
	uint64_t serial; /* 0 if the place is free */
	uint32_t uid;
	int64_t when;
	char name[MAX_NAME_LENGTH + 1], id[SHORT_ID_LENGTH + 1], why[320];
	char parent[CONTAINER_ID_SIZE];
	struct arena arena; /* a job's output may hold anything, so it is wiped */
	struct wire output; /* a `struct ending` with that and the refusals; or empty */
} entries[1024];

static void forget_output(struct entry *entry)
{
	arena_free(&entry->arena);
	entry->output = (struct wire){ 0 };
}

void endings_expire(void)
{
	HOLD(&mutex);
	for (struct entry *entry = entries; entry < entries + ARRAY_LEN(entries); entry++)
		if (entry->output.at && entry->when < clock_now() - OUTPUT_LIFETIME)
			forget_output(entry);
}

static struct entry *place_for(uint32_t uid)
{
	struct entry *oldest = entries, *own_oldest = entries;
	uint32_t own = 0;

	for (struct entry *entry = entries; entry < entries + ARRAY_LEN(entries); entry++) {
		if (entry->serial < oldest->serial)
			oldest = entry;
		if (entry->uid == uid && (!own++ || entry->serial < own_oldest->serial))
			own_oldest = entry;
	}
	return own >= MOST_FOR_ONE_USER ? own_oldest : oldest;
}

void endings_add(const struct sandbox *sandbox, refused_list refused)
{
	static uint64_t serial;
	const struct sandbox_end *end = &sandbox->end;
	const uint32_t uid = sandbox->info.owner.uid;
	/* A kept container's output is in its files. */
	struct ending kept = { "",
			       sandbox->is_kept_run ? ""
						    : text_or_empty(sandbox->final_report.subject),
			       refused };

	/* A `run` that went as it should. Nobody asks for one of those unless they named it. */
	if (end->cause == END_FINISHED && text_after(sandbox->info.id, sandbox->info.name) &&
	    !refused.n)
		return;

	HOLD(&mutex);
	struct entry *entry = place_for(uid);

	forget_output(entry);
	*entry = (struct entry){ ++serial, uid, clock_now() };
	if (*kept.output_tail || refused.n)
		entry->output = WIRE_ENCODE(&entry->arena, ending_wire, &kept);
	snprintf(entry->name, sizeof entry->name, "%s", sandbox->info.name);
	snprintf(entry->parent, sizeof entry->parent, "%s",
		 text_or_empty(sandbox->info.spec.options.parent));
	snprintf(entry->id, sizeof entry->id, "%s", sandbox->short_id);
	snprintf(entry->why, sizeof entry->why, "%s%s%s%s", end_cause_names[end->cause],
		 end->cause == END_STOPPED && end->by != uid ? " by root" : "",
		 *end->detail ? ": " : "", end->detail);
}

static const char *ago_in_words(struct arena *arena, int64_t ago)
{
	if (ago < 2 * MINUTE)
		return arena_format(arena, "%" PRId64 "s", ago / SECOND);
	if (ago < 2 * HOUR)
		return arena_format(arena, "%" PRId64 "m", ago / MINUTE);
	return arena_format(arena, "%" PRId64 "h", ago / HOUR);
}

static struct ending copy_of(struct arena *arena, const struct entry *entry)
{
	struct wire copy = wire_reader(
		arena, arena_copy(arena, entry->output.data, entry->output.at), entry->output.at);
	struct ending ending = { 0 };

	ending_wire(&copy, &ending);
	return ending;
}

refusals_list endings_refusals(struct arena *arena, uint32_t uid)
{
	refusals_list all = { 0 };

	HOLD(&mutex);
	for (const struct entry *entry = entries; entry < entries + ARRAY_LEN(entries); entry++)
		if (entry->output.at && entry->uid == uid)
			*PUSH(arena, all) = (struct sandbox_refusals){
				arena_string(arena, entry->name), arena_string(arena, entry->id),
				.refused = copy_of(arena, entry).refused
			};
	return all;
}

struct ending endings_find(struct arena *arena, uint32_t uid, const char *parent, const char *name)
{
	struct ending ending = { "", "" };
	const struct entry *last = NULL;

	HOLD(&mutex);
	for (const struct entry *entry = entries; entry < entries + ARRAY_LEN(entries); entry++)
		if (entry->serial > (last ? last->serial : 0) && entry->uid == uid &&
		    (!parent || streq(entry->parent, parent)) &&
		    (streq(name_within_parent(parent, entry->name), name) ||
		     text_after(name, entry->id)))
			last = entry;
	if (!last)
		return ending;
	if (last->output.at)
		ending = copy_of(arena, last);
	ending.why = arena_format(arena, "it ended %s ago (%s)",
				  ago_in_words(arena, clock_now() - last->when), last->why);
	return ending;
}
