/*
 * The broker takes one message at a time. All that comes while it syncs one goes into the next,
 * and shares a sync. A sandbox has allowances of its own, below its owner's budgets, so that a
 * flood from one leaves room in the log for the owner's others.
 */
#include "proxy/link/link.h"

#include <stdlib.h>

#define MOST_WAITING 2048
#define MOST_WAITING_BYTES (16 * MIB)
#define FULL_MESSAGE (512 * KIB)
#define SUPPRESSED_INTERVAL (10 * SECOND)

/*
 * To guess a record's size: what the formatter adds to an event, and the most that it keeps of one.
 */
#define RECORD_OVERHEAD 160
#define LONGEST_EVENT (2 * KIB)

struct entry {
	struct entry *next;
	enum link_frame type;
	enum proxy_role role; /* for a commit: who waits, if `id` is not 0 */
	uint32_t id;
	uint64_t stands_for; /* for a note: how many records would be missing without it */
	size_t size;
	uint8_t body[];
};

/* It holds `size`, and refills in an hour. */
struct allowance {
	int64_t size, spent, since;
};

static struct allowance for_traffic = { 64 * MIB }, for_denials = { 64 * KIB };
static struct entry *head, **tail = &head;
static size_t waiting, waiting_bytes, under_way; /* the first `under_way` are with the broker */
static uint64_t suppressed;
static int64_t suppressed_due;
static bool note_was_refused; /* the last one */

static bool spend(struct allowance *allowance, size_t bytes)
{
	int64_t refilled =
		(clock_now() - allowance->since) / SECOND * allowance->size / (HOUR / SECOND);

	if (refilled > 0) {
		allowance->spent -= number_min(allowance->spent, refilled);
		allowance->since = clock_now();
	}
	if (allowance->spent >= allowance->size)
		return false;
	allowance->spent += (int64_t)bytes;
	return true;
}

static bool has_room(void)
{
	return waiting < MOST_WAITING && waiting_bytes < MOST_WAITING_BYTES;
}

static struct entry *add(enum link_frame type, struct wire body)
{
	struct entry *entry = calloc(1, sizeof *entry + body.at);

	if (!entry)
		_exit(1);
	entry->type = type;
	entry->stands_for = 1;
	entry->size = body.at;
	memcpy(entry->body, body.data, body.at);
	*tail = entry;
	tail = &entry->next;
	waiting++;
	waiting_bytes += body.at;
	return entry;
}

static struct entry *add_event(enum link_frame type, struct proxy_event event)
{
	OWNED_ARENA struct arena arena = { 0 };

	return add(type, WIRE_ENCODE(&arena, proxy_wire_whole_event, &event));
}

static void suppress(uint64_t count)
{
	if (!suppressed)
		suppressed_due = clock_after(SUPPRESSED_INTERVAL);
	/* A worker could otherwise make the sum wrap round to nothing. */
	if (__builtin_add_overflow(suppressed, count, &suppressed) || suppressed > INT64_MAX)
		suppressed = INT64_MAX;
}

/* Tells whoever waits for this record. A refusal cannot go on record either, so it is counted. */
static void conclude(enum proxy_role role, const struct proxy_event *event, enum refusal why)
{
	if (why) {
		suppress(1);
		refusals_add(why, event->host, event->port);
	}
	if (event->kind == EVENT_MINT)
		mints_take_verdict(event->name, why);
	else if (event->id)
		pair_answer(role, event->id, why);
}

/* What the log will have of it, roughly. All of a push's refs are kept. */
static size_t guess_size(struct proxy_event *event)
{
	struct wire whole = wire_writer(NULL, 0), refs = wire_writer(NULL, 0);

	proxy_wire_whole_event(&whole, event);
	WIRE_LIST(&refs, event->details.refs, MAX_PUSHED_REFS, ref_change_wire);
	return RECORD_OVERHEAD + refs.at +
	       (size_t)number_min((int64_t)(whole.at - refs.at), LONGEST_EVENT);
}

static void enqueue(enum link_frame type, enum proxy_role from, const struct proxy_event *event)
{
	struct entry *entry = add_event(type, *event);

	entry->role = from;
	entry->id = event->id;
}

static void add_record(enum proxy_role from, struct proxy_event *event)
{
	enum link_frame type = event->refusal		      ? LINK_DENIAL
			       : event->kind == EVENT_TRAFFIC ? LINK_NOTE
							      : LINK_COMMIT;

	if (has_room() && spend(event->refusal ? &for_denials : &for_traffic, guess_size(event)))
		enqueue(type, from, event);
	else if (type == LINK_COMMIT)
		conclude(from, event, has_room() ? REFUSAL_BUDGET : REFUSAL_UNRECORDED);
	else
		suppress(1);
}

void outbox_add_event(enum proxy_role from, struct proxy_event *event)
{
	const struct held *held = event->kind == EVENT_USE && !event->refusal
					  ? held_named(config.held, event->name)
					  : NULL;

	if (event->kind == EVENT_UNTOLD)
		suppress(event->count);
	else if (held && held->rate.requests && has_room())
		enqueue(LINK_RATE, from, event);
	else
		add_record(from, event);
}

static struct proxy_event event_in(struct arena *arena, struct entry *entry)
{
	struct wire body = wire_reader(arena, entry->body, entry->size);
	struct proxy_event event = { 0 };

	proxy_wire_whole_event(&body, &event);
	event.id = entry->id;
	return event;
}

void outbox_add_loss(void)
{
	if (has_room())
		add_event(LINK_NOTE, (struct proxy_event){ .kind = EVENT_LOST });
	else
		suppress(1);
}

bool outbox_add_file(const char *name, const void *data, size_t size)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct link_file file = { name, { data, (uint32_t)size } };

	return waiting_bytes < MOST_WAITING_BYTES && waiting < 2 * MOST_WAITING &&
	       add(LINK_FILE, WIRE_ENCODE(&arena, link_file_wire, &file));
}

void outbox_set_lost_names(strings names)
{
	static struct arena kept;
	static const char *told;
	OWNED_ARENA struct arena arena = { 0 };
	const char *all = strings_join(&arena, names, " ");

	if (told && streq(told, all))
		return;
	arena_free(&kept);
	told = arena_string(&kept, all);
	add(LINK_LOST, WIRE_ENCODE(&arena, wire_strings, &names));
}

void outbox_forget_waiters(void)
{
	for (struct entry *entry = head; entry; entry = entry->next)
		entry->id = 0;
}

int64_t outbox_due(void)
{
	return under_way ? NEVER : head ? 0 : suppressed ? suppressed_due : NEVER;
}

bool outbox_has_allowance(void)
{
	return spend(&for_traffic, 0);
}

bool outbox_has_notes(void)
{
	for (const struct entry *entry = head; entry; entry = entry->next)
		if (entry->type != LINK_COMMIT && entry->type != LINK_RATE)
			return true;
	return false;
}

bool outbox_has_files(void)
{
	for (const struct entry *entry = head; entry; entry = entry->next)
		if (entry->type == LINK_FILE)
			return true;
	return false;
}

void outbox_send(int broker, bool all)
{
	OWNED_ARENA struct arena arena = { 0 };

	/*
	 * At the sandbox's end there is no next try, so send the count as a denial, which is
	 * counted.
	 */
	if (suppressed && (all || clock_now() >= suppressed_due)) {
		add_event(all && note_was_refused ? LINK_DENIAL : LINK_NOTE,
			  (struct proxy_event){ .kind = EVENT_UNTOLD, .count = suppressed })
			->stands_for = suppressed;
		suppressed = 0;
	}
	if (under_way || !head)
		return;

	const enum link_frame type = head->type;
	const char *name = type == LINK_RATE ? event_in(&arena, head).name : NULL;
	struct wire body = wire_writer(&arena, head->size);

	for (const struct entry *entry = head;
	     entry && entry->type == type && body.at < FULL_MESSAGE &&
	     under_way < (type == LINK_COMMIT ? MAX_EVENTS_AT_ONCE : 1);
	     entry = entry->next, under_way++)
		wire_append(&body, entry->body, entry->size);
	/* Of a use that is to be counted, the broker gets only the credential's name. */
	if (name)
		body = WIRE_ENCODE(&arena, wire_string, &name);
	if (frame_send(broker, HELPER_VERSION, (uint8_t)type, &body, NULL, NEVER) < 0)
		pair_leave();
}

static void take_count(struct proxy_event event, const struct link_done *done)
{
	if (done->problem.code) {
		conclude(ROLE_WORKER, &event, REFUSAL_UNRECORDED);
		return;
	}
	if (done->seconds_to_wait) {
		event.refusal = REFUSAL_RATE;
		refusals_add(event.refusal, event.host, event.port);
	}
	add_record(ROLE_WORKER, &event);
	if (event.refusal && event.id)
		pair_put_off(event.id, done->seconds_to_wait);
}

/* The broker itself counts the denials that it does not take. */
static void finish(struct entry *entry, const struct link_done *done)
{
	OWNED_ARENA struct arena arena = { 0 };
	const enum error error = done->problem.code;

	if (entry->type == LINK_COMMIT) {
		const struct proxy_event event = event_in(&arena, entry);

		conclude(entry->role, &event,
			 !error			       ? REFUSAL_NONE
			 : error == ERROR_AUDIT_BUDGET ? REFUSAL_BUDGET
						       : REFUSAL_UNRECORDED);
	} else if (entry->type == LINK_RATE) {
		take_count(event_in(&arena, entry), done);
	} else if (entry->type == LINK_NOTE && (note_was_refused = error)) {
		suppress(entry->stands_for);
	} else if (entry->type == LINK_FILE && error) {
		pair_give_up();
	}
}

void outbox_done(const struct link_done *done)
{
	for (; under_way && head; under_way--) {
		struct entry *entry = head;

		if (!(head = entry->next))
			tail = &head;
		waiting--;
		waiting_bytes -= entry->size;
		finish(entry, done);
		explicit_bzero(entry->body, entry->size); /* a path may hold a secret */
		free(entry);
	}
}
