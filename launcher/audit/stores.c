#include "launcher/audit/stores.h"

#include <inttypes.h>

static const char *key_of(struct arena *arena, const struct record *record, uint64_t owner,
			  const char *kind, struct slice name)
{
	return arena_format(arena, "%zu %" PRIu64 " %s %s", record->machine->number, owner, kind,
			    slice_text(record->arena, name));
}

stores stores_of_start(struct arena *arena, const struct record *start)
{
	const uint64_t owner = RECORD_NUMBER(start, R_UID);
	stores all = { 0 };

	EACH_SLICE(mount, start->members[R_MOUNTS]) {
		const struct slice kind = slice_member(mount, "kind"),
				   name = slice_member(mount, "source");

		if (slice_is(kind, "named-volume") || slice_is(kind, "anonymous-volume"))
			*PUSH(arena, all) =
				(struct store){ key_of(arena, start, owner, "volume", name),
						"volume", slice_text(arena, name),
						slice_is(slice_member(mount, "access"), "rw") };
	}
	if (RECORD_HAS(start, R_KEPT) && RECORD_HAS(start, R_NETWORK))
		*PUSH(arena, all) = (struct store){
			key_of(arena, start, owner, "container", start->members[R_KEPT]),
			"container", slice_text(arena, start->members[R_SANDBOX]), true
		};
	return all;
}

const char *store_removed_by(const struct record *record)
{
	const bool is_volume = RECORD_IS(record, R_EVENT, "volume");

	if ((!is_volume && !RECORD_IS(record, R_EVENT, "container")) ||
	    RECORD_IS(record, R_DECISION, "deny") ||
	    !streq(record_text_of(record, "action"), "removed"))
		return NULL;
	return key_of(record->arena, record, record_number_of(record, "owner"),
		      is_volume ? "volume" : "container",
		      record->members[is_volume ? R_NAME : R_KEPT]);
}

const struct store *stores_find(stores all, const char *key)
{
	EACH(store, all)
		if (streq(store->key, key))
			return store;
	return NULL;
}
