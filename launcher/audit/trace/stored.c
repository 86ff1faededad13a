/* The value in volumes, and in the files of containers that stay. */
#include "launcher/audit/trace/trail.h"

#define STORE_PLACE "place"

void stored_expose(struct findings *findings, struct live_sandbox *sandbox,
		   const struct store *store, const struct record *record)
{
	json *stored = json_member(findings->stores, store->key, json_type_object);

	/* A visit to a container's files has a name of its own, so the finding's is used. */
	if (stored)
		strings_add_once(&sandbox->arena, &trail_expose(findings, sandbox, record)->stores,
				 arena_format(&sandbox->arena, "%s %s", store->kind,
					      json_member_text(stored, store->kind)));
}

/* It may be in whatever an exposed sandbox can write, and so in all that has the same. */
void stored_spread(struct findings *findings, struct live_sandbox *sandbox,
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
			json_add(findings->stores, store->key, finding_new(sandbox, record));

		json_add_text(finding, store->kind, store->name);
		json_add_number(finding, STORE_PLACE,
				finding_count(findings, FOUND_STORED, record));
		for (struct live_sandbox *other = findings->live.oldest; other;
		     other = other->newer) {
			if (other == sandbox || !stores_find(other->stores, store->key))
				continue;
			stored_expose(findings, other, store, record);
			stored_spread(findings, other, record);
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
	finding_keep(place, json_object_get(finding));
}

void stored_note_removal(struct findings *findings, const struct record *record)
{
	const char *key = store_removed_by(record);

	if (!key || !json_object_object_get(findings->stores, key))
		return;
	complete_store(json_object_object_get(findings->stores, key), record);
	json_object_object_del(findings->stores, key);
}

void stored_finish(struct findings *findings)
{
	for (const struct lh_entry *entry = json_object_get_object(findings->stores)->head; entry;
	     entry = entry->next)
		complete_store(json_object_object_get(findings->stores, entry->k), NULL);
	json_object_put(findings->stores);
}
