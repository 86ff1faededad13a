/* A real log has few at a time. The bounds are for one that has lost its stops and exits. */
#include "launcher/audit/live.h"

#include "launcher/audit/words.h"
#include "launcher/base/launcher.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_SANDBOXES 10000
#define MOST_RUNNING 10000
#define MOST_RUNNING_IN_ONE 200
#define LONGEST_COMMAND 1000
#define MOST_LINKED 100
#define MOST_WITHIN 100
#define MOST_IMAGES 20000

static void forget_command(struct live_table *table, struct live_sandbox *sandbox,
			   const struct running *command)
{
	struct running **link = &sandbox->running;

	while (*link != command)
		link = &(*link)->next;

	struct running *gone = *link;

	*link = gone->next;
	free(gone);
	sandbox->running_count--;
	table->running_count--;
}

static void forget_commands(struct live_table *table, struct live_sandbox *sandbox)
{
	while (sandbox->running)
		forget_command(table, sandbox, sandbox->running);
}

static void retire(struct live_table *table, struct live_sandbox *sandbox,
		   const struct record *stop)
{
	if (table->retire)
		table->retire(table->context, sandbox, stop);
	forget_commands(table, sandbox);
	*(sandbox->older ? &sandbox->older->newer : &table->oldest) = sandbox->newer;
	*(sandbox->newer ? &sandbox->newer->older : &table->newest) = sandbox->older;
	arena_free(&sandbox->arena);
	index_remove(&table->index, sandbox);
}

static void describe(struct live_sandbox *sandbox, const struct record *record)
{
	struct arena *arena = &sandbox->arena;
	bool is_start = RECORD_HAS(record, R_NETWORK);

	sandbox->machine = record->machine;
	sandbox->id = slice_text(arena, record->members[R_SANDBOX_ID]);
	sandbox->name = slice_text(arena, record->members[R_SANDBOX]);
	sandbox->user = arena_string(arena, record_user(record));
	sandbox->image = slice_text(arena, record->members[R_IMAGE]);
	sandbox->profile = slice_text(arena, record->members[R_PROFILE]);
	sandbox->allocation = slice_text(arena, record->members[R_ALLOCATION]);
	sandbox->network = is_start ? slice_text(arena, record->members[R_NETWORK])
			   : RECORD_HAS(record, R_HOST) || RECORD_IS(record, R_EVENT, "mint")
				   ? "proxy"
				   : "unknown";
	sandbox->from = is_start ? slice_text(arena, record->members[R_TIME]) : "";
	EACH_SLICE(mount, record->members[R_MOUNTS])
		if (slice_is(slice_member(mount, "access"), "rw"))
			strings_add(arena, &sandbox->writable_mounts,
				    slice_text(arena, slice_member(mount, "source")));
	sandbox->stores = stores_of_start(arena, record);
}

struct live_sandbox *live_find(struct live_table *table, const struct record *record)
{
	const struct slice id = record->members[R_SANDBOX_ID];
	char key[64];

	if (!id.size)
		return NULL;
	snprintf(key, sizeof key, "%.*s%zu", (int)number_min((int64_t)id.size, 32), id.at,
		 record->machine->number);

	struct live_sandbox *sandbox = index_find(&table->index, key);

	/* The id on a guard's record may be only its caller's word. */
	if (sandbox && RECORD_IS(record, R_EVENT, "guard") &&
	    !streq(sandbox->user, record_user(record)))
		return NULL;
	/* A command's exit may follow its sandbox's stop. */
	if (sandbox || !(RECORD_IS(record, R_DECISION, "allow") || RECORD_HAS(record, R_SECRETS) ||
			 RECORD_IS(record, R_EVENT, "adopt")))
		return sandbox;
	if (table->index.count == MOST_SANDBOXES) {
		table->dropped++;
		retire(table, table->oldest, NULL);
	}
	sandbox = index_entry(&table->index, key, sizeof *sandbox);
	sandbox->older = table->newest;
	*(table->newest ? &table->newest->newer : &table->oldest) = sandbox;
	table->newest = sandbox;
	describe(sandbox, record);
	return sandbox;
}

/* An earlier release gave only the launcher's pid, which a later command may have too. */
struct running *live_command_of(const struct live_sandbox *sandbox, const struct record *exit)
{
	uint64_t seq = RECORD_NUMBER(exit, R_REQUEST_SEQ);
	struct running *found = NULL;

	if (!sandbox || !RECORD_IS(exit, R_EVENT, "exit"))
		return NULL;
	for (struct running *command = sandbox->running; command; command = command->next)
		if (seq ? command->seq == seq : command->pid == RECORD_NUMBER(exit, R_PID))
			found = command;
	return found;
}

static struct running *begin_command(struct live_table *table, struct live_sandbox *sandbox,
				     const struct record *record)
{
	const char *text =
		table->keeps_commands
			? shortened(record->arena, record_noted_command(record), LONGEST_COMMAND)
			: "";
	struct running **link = &sandbox->running,
		       *command = malloc(sizeof *command + strlen(text) + 1);

	if (!command)
		die(ERROR_LOG_UNREADABLE, "out of memory; narrow the question");
	*command = (struct running){ .seq = RECORD_NUMBER(record, R_SEQ),
				     .pid = RECORD_NUMBER(record, R_PID) };
	snprintf(command->time, sizeof command->time, "%s", RECORD_TEXT(record, R_TIME));
	memcpy(command->command, text, strlen(text) + 1);
	if (sandbox->running && (sandbox->running_count == MOST_RUNNING_IN_ONE ||
				 table->running_count >= MOST_RUNNING)) {
		forget_command(table, sandbox, sandbox->running);
		sandbox->forgotten++;
	}
	while (*link)
		link = &(*link)->next;
	sandbox->running_count++;
	table->running_count++;
	return *link = command;
}

static bool is_linked(const struct live_sandbox *sandbox, const char *id)
{
	EACH(other, sandbox->linked)
		if (streq(other->id, id))
			return true;
	return streq(sandbox->id, id);
}

static void add_linked(struct live_sandbox *sandbox, struct linked other)
{
	struct arena *arena = &sandbox->arena;

	if (sandbox->linked.n > MOST_LINKED || is_linked(sandbox, other.id))
		return;
	if (sandbox->linked.n == MOST_LINKED)
		other = (struct linked){ "", "(others)", "unknown" };
	*PUSH(arena, sandbox->linked) =
		(struct linked){ arena_string(arena, other.id), arena_string(arena, other.name),
				 arena_string(arena, other.network) };
}

/* Bytes flow both ways, so each on either side can from now on reach all that the others can. */
static void join(struct live_table *table, const struct live_sandbox *one,
		 const struct live_sandbox *another)
{
	OWNED_ARENA struct arena scratch = { 0 };
	LIST(struct linked) group = { 0 };
	const struct live_sandbox *sides[] = { one, another };

	for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
		*PUSH(&scratch, group) =
			(struct linked){ sides[i]->id, sides[i]->name, sides[i]->network };
		EACH(other, sides[i]->linked)
			*PUSH(&scratch, group) = *other;
	}
	for (struct live_sandbox *member = table->oldest; member; member = member->newer)
		if (member->machine == one->machine &&
		    (is_linked(sides[0], member->id) || is_linked(sides[1], member->id)))
			EACH(other, group)
				add_linked(member, *other);
}

static bool are_siblings(const struct live_sandbox *one, const struct live_sandbox *another)
{
	return one->machine == another->machine && streq(one->user, another->user);
}

static void link_to(struct live_table *table, struct live_sandbox *sandbox, const char *named)
{
	const struct live_sandbox *found = NULL;

	for (const struct live_sandbox *other = table->oldest; other; other = other->newer)
		if (are_siblings(other, sandbox) &&
		    (streq(other->name, named) || (text_after(named, other->id) && !found)))
			found = other;
	if (found)
		join(table, sandbox, found);
	else
		add_linked(sandbox, (struct linked){ named, named, "unknown" });
}

static void enter_network(struct live_table *table, struct live_sandbox *sandbox, const char *name)
{
	if (strings_have(sandbox->networks, name))
		return;
	for (const struct live_sandbox *other = table->oldest; other; other = other->newer)
		if (are_siblings(other, sandbox) && strings_have(other->networks, name) &&
		    !is_linked(sandbox, other->id))
			join(table, sandbox, other);
	strings_add(&sandbox->arena, &sandbox->networks, arena_string(&sandbox->arena, name));
}

/* One that leaves stays linked to those that it could reach, as a link's end does. */
static void follow_networks(struct live_table *table, struct live_sandbox *sandbox,
			    const struct record *record)
{
	EACH_SLICE(name, record->members[R_JOINS])
		enter_network(table, sandbox, slice_text(record->arena, name));
	if (!RECORD_IS(record, R_EVENT, "network") || RECORD_IS(record, R_DECISION, "deny"))
		return;
	if (streq(record_text_of(record, "action"), "joined"))
		enter_network(table, sandbox, RECORD_TEXT(record, R_NAME));
	else
		EACH(name, sandbox->networks)
			if (RECORD_IS(record, R_NAME, *name))
				*name = "";
}

/* Whether it is news. */
static bool add_within(struct live_sandbox *sandbox, const char *name)
{
	if (sandbox->within.n == MOST_WITHIN || strings_have(sandbox->within, name))
		return false;
	strings_add(&sandbox->arena, &sandbox->within, arena_string(&sandbox->arena, name));
	return true;
}

static const char *image_key(const struct record *record)
{
	return arena_format(record->arena, "%zu %s", record->machine->number,
			    record_text_of(record, "image_id"));
}

static void note_image(struct live_table *table, const struct record *record)
{
	const strings names = record_image_credentials(record);

	if (!names.n)
		return;
	if (!table->images)
		table->images = json_object_new_object();
	if (json_object_object_length(table->images) < MOST_IMAGES)
		json_add_texts(table->images, image_key(record), names);
}

static void inherit_from_image(struct live_table *table, struct live_sandbox *sandbox,
			       const struct record *start)
{
	json *names = json_member(table->images, image_key(start), json_type_array);

	for (size_t i = 0; i < json_length(names); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(names, i));

		add_within(sandbox, name);
		table->inherit(table->context, sandbox, start, FROM_IMAGE, name);
	}
}

static void pass_on(struct live_table *table, const struct live_sandbox *from,
		    struct live_sandbox *to, const struct record *record)
{
	EACH(name, from->within)
		if (add_within(to, *name))
			table->inherit(table->context, to, record, BY_LINK, *name);
}

static bool take_from_store(struct live_table *table, struct live_sandbox *sandbox,
			    const struct store *store, const struct record *record)
{
	const strings names = json_member_texts(record->arena, table->stored, store->key);
	bool is_news = false;

	EACH(name, names) {
		if (!add_within(sandbox, *name))
			continue;
		table->inherit(table->context, sandbox, record, FROM_STORE, *name);
		is_news = true;
	}
	return is_news;
}

static bool leave_in_store(struct live_table *table, const struct live_sandbox *sandbox,
			   const struct store *store, const struct record *record)
{
	strings names = json_member_texts(record->arena, table->stored, store->key);
	const size_t before = names.n;

	EACH(name, sandbox->within)
		if (store->is_writable && names.n < MOST_WITHIN)
			strings_add_once(record->arena, &names, *name);
	if (names.n == before)
		return false;
	if (!table->stored)
		table->stored = json_object_new_object();
	json_add_texts(table->stored, store->key, names);
	return true;
}

/* Until nothing more moves, since sandboxes may share stores in a chain. */
static void follow_stores(struct live_table *table, const struct live_sandbox *cause,
			  const struct record *record)
{
	for (bool has_moved = true; has_moved;) {
		has_moved = false;
		for (struct live_sandbox *other = table->oldest; other; other = other->newer)
			EACH(store, other->stores)
				if (are_siblings(other, cause))
					has_moved |= take_from_store(table, other, store, record) ||
						     leave_in_store(table, other, store, record);
	}
}

static void follow_credentials(struct live_table *table, struct live_sandbox *sandbox,
			       const struct record *record)
{
	const strings given = record_exposed(record);
	bool is_news = RECORD_HAS(record, R_LINKS) || RECORD_HAS(record, R_PARENT) ||
		       RECORD_HAS(record, R_JOINS) || RECORD_IS(record, R_EVENT, "network");

	EACH(name, given)
		is_news |= add_within(sandbox, *name);
	if (table->images && RECORD_HAS(record, R_NETWORK) &&
	    RECORD_IS(record, R_DECISION, "allow"))
		inherit_from_image(table, sandbox, record);
	if (RECORD_HAS(record, R_NETWORK))
		EACH(store, sandbox->stores)
			is_news |= take_from_store(table, sandbox, store, record);
	/* First it gathers what the others have, and then it hands all of that round. */
	for (int round = 0; round < 2 && is_news && sandbox->linked.n; round++)
		for (struct live_sandbox *other = table->oldest; other; other = other->newer)
			if (other != sandbox && other->machine == sandbox->machine &&
			    is_linked(sandbox, other->id))
				pass_on(table, round ? sandbox : other, round ? other : sandbox,
					record);
	if ((is_news || RECORD_HAS(record, R_NETWORK)) && sandbox->within.n &&
	    (sandbox->stores.n || sandbox->linked.n))
		follow_stores(table, sandbox, record);
}

strings live_links(struct arena *arena, const struct live_sandbox *sandbox)
{
	strings words = { 0 };

	EACH(other, sandbox->linked)
		strings_add(arena, &words,
			    arena_format(arena, "%s (%s, network %s)", other->name, other->id,
					 other->network));
	return words;
}

struct running *live_update(struct live_table *table, struct live_sandbox *sandbox,
			    const struct record *record)
{
	const struct running *ended = live_command_of(sandbox, record);

	if (table->inherit)
		note_image(table, record);
	if (table->stored && store_removed_by(record))
		json_object_object_del(table->stored, store_removed_by(record));
	if (!sandbox)
		return NULL;
	EACH_SLICE(link, record->members[R_LINKS]) {
		const char *text = slice_text(record->arena, link);

		link_to(table, sandbox, arena_copy(record->arena, text, strcspn(text, ":")));
	}
	/* A parent and its children can pass each other all that they have. */
	if (RECORD_HAS(record, R_PARENT) && RECORD_HAS(record, R_NETWORK))
		link_to(table, sandbox, RECORD_TEXT(record, R_PARENT));
	follow_networks(table, sandbox, record);
	if (table->inherit)
		follow_credentials(table, sandbox, record);

	/* A guard's last look may come after the stop, and then has an entry to itself. */
	bool is_last =
		RECORD_IS(record, R_EVENT, "guard")
			? !*sandbox->image
			: RECORD_IS(record, R_EVENT, "stop") && !RECORD_HAS(record, R_DECISION);

	if (ended)
		forget_command(table, sandbox, ended);
	else if (is_last)
		retire(table, sandbox, record);
	else if (RECORD_IS(record, R_DECISION, "allow") && RECORD_HAS(record, R_ARGV))
		return begin_command(table, sandbox, record);
	return NULL;
}

void live_finish(struct live_table *table)
{
	while (table->oldest)
		retire(table, table->oldest, NULL);
	json_object_put(table->images);
	json_object_put(table->stored);
	table->images = table->stored = NULL;
}
