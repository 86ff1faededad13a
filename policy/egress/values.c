/* All of these come from the broker. A caller can give any number, so only the latest are kept. */
#include "policy/egress/values.h"

#define MOST_VALUES 256
/* The most values of the caller's own. Each request needs memory to look for them in its answer. */
#define MOST_BYTES (128 * KIB)

static void keep(struct arena *arena, held_values *kept, const char *placeholder,
		 const struct held_value *value)
{
	size_t bytes = strlen(value->value);

	EACH(other, *kept) {
		if (streq(other->placeholder, placeholder))
			return;
		bytes += other->from_policy ? 0 : strlen(other->value);
	}
	if (kept->n < MOST_VALUES && (value->from_policy || bytes <= MOST_BYTES))
		*PUSH(arena, *kept) = (struct held_value){ arena_string(arena, value->name),
							   arena_string(arena, placeholder),
							   arena_string(arena, value->value),
							   arena_string(arena, value->fingerprint),
							   value->from_policy };
}

/* A placeholder from before a change of `prefix` is still in environments, and stays good. */
static const struct held_value *successor(const struct held_value *old, held_values fresh)
{
	EACH(value, fresh)
		if (value->from_policy && streq(value->name, old->name))
			return value;
	return NULL;
}

static bool still_held(const struct held_value *value, held_list list)
{
	const struct held *held = held_named(list, value->name);

	return held && value->from_policy == (*held->source != 0);
}

held_values held_values_merge(struct arena *arena, held_values old, held_values fresh,
			      held_list held)
{
	held_values kept = { 0 };

	EACH(value, fresh)
		if (still_held(value, held))
			keep(arena, &kept, value->placeholder, value);
	EACH(value, old) {
		const struct held_value *now = value->from_policy ? successor(value, fresh) : value;

		if (now && still_held(now, held))
			keep(arena, &kept, value->placeholder, now);
	}
	return kept;
}
