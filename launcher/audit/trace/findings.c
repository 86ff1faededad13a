#include "launcher/audit/trace/findings.h"

#include "launcher/audit/held.h"
#include "launcher/audit/trace/trail.h"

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

static void add_file_secrets(struct findings *findings, struct live_sandbox *sandbox,
			     const struct record *record)
{
	EACH_SLICE(secret, record->members[R_SECRETS]) {
		if (!findings_is_sought(findings, slice_member(secret, "fingerprint")))
			continue;

		const char *place = secret_place(record->arena, secret);

		if (secret_is_held(secret))
			trail_hold(findings, sandbox, record,
				   slice_text(record->arena, slice_member(secret, "name")));
		else if (!strings_have(trail_expose(findings, sandbox, record)->files, place))
			strings_add(&sandbox->arena, &trail_of(sandbox)->files,
				    arena_string(&sandbox->arena, place));
	}
}

static void add_work(struct findings *findings, struct live_sandbox *sandbox,
		     const struct record *record)
{
	if (json_object_object_length(findings->images) &&
	    saved_may_hold(findings, record, slice_member(record->line, "image_id")))
		json_add_text(trail_expose(findings, sandbox, record)->exposure, "in_image",
			      record_text_of(record, "image_id"));
	if (json_object_object_length(findings->images))
		saved_add_shipping(findings, sandbox, record);
	EACH_SLICE(variable, record->members[R_ENV]) {
		if (!findings_is_sought(findings, slice_member(variable, "fingerprint")))
			continue;

		const char *name = slice_text(record->arena, slice_member(variable, "name"));

		if (slice_is(slice_member(variable, "kind"), "held"))
			trail_hold(findings, sandbox, record, name);
		else if (!strings_have(trail_expose(findings, sandbox, record)->names, name))
			strings_add(&sandbox->arena, &trail_of(sandbox)->names,
				    arena_string(&sandbox->arena, name));
	}

	struct trail *trail = sandbox->extra;

	if (trail && trail->exposure && RECORD_HAS(record, R_ARGV))
		trail_add_command(findings, trail, record);
}

static void add_allowed(struct findings *findings, struct live_sandbox *sandbox,
			const struct record *record)
{
	if (RECORD_IS(record, R_EVENT, "use") || record_is_minting(record))
		uses_add(findings, sandbox, record);
	else if (RECORD_HAS(record, R_HOST))
		add_traffic(sandbox, record);
	else
		add_work(findings, sandbox, record);
}

void findings_add(struct findings *findings, const struct record *record)
{
	struct live_sandbox *sandbox = live_find(&findings->live, record);

	typed_add(findings, sandbox, record);
	if (sandbox && RECORD_HAS(record, R_NETWORK))
		EACH(store, sandbox->stores)
			stored_expose(findings, sandbox, store, record);
	if (sandbox)
		add_file_secrets(findings, sandbox, record);
	if ((RECORD_IS(record, R_EVENT, "save") || RECORD_IS(record, R_EVENT, "tag")) &&
	    RECORD_IS(record, R_DECISION, "allow"))
		saved_add(findings, sandbox, record);
	else if (sandbox && RECORD_IS(record, R_DECISION, "allow"))
		add_allowed(findings, sandbox, record);
	if (sandbox)
		stored_spread(findings, sandbox, record);
	stored_note_removal(findings, record);
	live_update(&findings->live, sandbox, record);
}

void findings_begin(struct findings *findings)
{
	if (findings->value)
		findings->plain = typed_plain_part(findings->value);
	findings->live = (struct live_table){ trail_retire, findings, .keeps_commands = true };
	findings->users = json_object_new_object();
	findings->images = json_object_new_object();
	findings->stores = json_object_new_object();
}

void findings_finish(struct findings *findings)
{
	live_finish(&findings->live);
	findings->image_count = json_object_object_length(findings->images);
	json_object_put(findings->images);
	stored_finish(findings);
}
