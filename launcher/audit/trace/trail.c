/* A sandbox's findings, from the value's entry to the sandbox's end. */
#include "launcher/audit/trace/trail.h"

struct trail *trail_of(struct live_sandbox *sandbox)
{
	if (!sandbox->extra)
		sandbox->extra = arena_alloc(&sandbox->arena, sizeof(struct trail));
	return sandbox->extra;
}

bool findings_is_sought(const struct findings *findings, struct slice fingerprint)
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
uint64_t finding_count(struct findings *findings, enum finding_kind kind,
		       const struct record *record)
{
	static const char *const keys[FINDING_KINDS] = { "exposed", "held",   "typed",
							 "saved",   "stored", "departed" };

	map_count(summary_of(findings, record), keys[kind], 1);
	return findings->counts[kind]++ < findings->most ? spool_reserve(&findings->kept[kind]) : 0;
}

/* Frees the finding. */
void finding_keep(uint64_t place, json *finding)
{
	OWNED_ARENA struct arena arena = { 0 };

	if (place)
		spool_fill(place, json_line(&arena, finding));
	json_object_put(finding);
}

json *finding_new(const struct live_sandbox *sandbox, const struct record *record)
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
	finding_keep(spool_reserve(&trail->commands), command);
}

void trail_add_command(const struct findings *findings, struct trail *trail,
		       const struct record *record)
{
	if (has_room_for_command(findings, trail))
		keep_command(trail, RECORD_NUMBER(record, R_SEQ), RECORD_TEXT(record, R_TIME),
			     record_noted_command(record));
}

/* Commands that were running already could read it too. */
struct trail *trail_expose(struct findings *findings, struct live_sandbox *sandbox,
			   const struct record *record)
{
	struct trail *trail = trail_of(sandbox);

	summary_of(findings, record);
	if (trail->exposure)
		return trail;
	trail->exposure = finding_new(sandbox, record);
	trail->place = finding_count(findings, FOUND_EXPOSED, record);
	for (const struct running *command = sandbox->running; command; command = command->next)
		if (has_room_for_command(findings, trail))
			keep_command(trail, command->seq, command->time, command->command);
	trail->command_count += sandbox->forgotten;
	return trail;
}

/* A changed file of the administrator's shows first in a use, not in a forward. */
json *trail_hold(struct findings *findings, struct live_sandbox *sandbox,
		 const struct record *record, const char *name)
{
	struct trail *trail = trail_of(sandbox);

	summary_of(findings, record);
	EACH(holding, trail->held)
		if (streq(holding->name, name))
			return holding->finding;

	json *finding = finding_new(sandbox, record);

	json_add_text(finding, "name", name);
	json_add_object(finding, "sent_to");
	*PUSH(&sandbox->arena, trail->held) =
		(struct holding){ arena_string(&sandbox->arena, name), finding,
				  finding_count(findings, FOUND_HELD, record) };
	return finding;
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
	finding_keep(trail->place, exposure);
}

void trail_retire(void *context, struct live_sandbox *sandbox, const struct record *stop)
{
	const struct trail *trail = sandbox->extra;

	if (!trail)
		return;
	if (trail->exposure)
		complete_exposure(context, sandbox, stop);
	EACH(holding, trail->held) {
		add_links(holding->finding, sandbox);
		finding_keep(holding->place, holding->finding);
	}
}
