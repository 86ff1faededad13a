/* Which held values the worker is to have. The broker has made their placeholders. */
#include "model/placeholder.h"
#include "proxy/link/link.h"

/*
 * The broker notes a command's credentials before its record, which may then fail. So the
 * administrator's value for a name that is new since our start counts only once a command has come
 * with that name.
 */
held_values values_from_broker(struct arena *arena)
{
	static struct arena kept;
	static strings granted;
	static bool started;
	held_values all = { 0 };

	EACH(name, config.given)
		if (!strings_have(granted, *name))
			strings_add(&kept, &granted, arena_string(&kept, *name));
	EACH(value, config.values)
		*PUSH(arena, all) = *value;
	EACH(value, config.policy_values) {
		if (!started)
			strings_add(&kept, &granted, arena_string(&kept, value->name));
		if (strings_have(granted, value->name) &&
		    (*value->value || held_named(config.held, value->name)->is_minted))
			*PUSH(arena, all) = *value;
	}
	started = true;
	return all;
}

/* Each keeps its placeholder, since the policy's prefix may have changed after that was made. */
held_values values_from_worker(struct arena *arena, held_values returned)
{
	held_values all = { 0 };

	EACH(value, returned) {
		const struct held *held = held_named(config.held, value->name);

		if (held && !*held->source && held_value_fits(value->value) &&
		    held_value_fits(value->placeholder) &&
		    strstr(value->placeholder, PLACEHOLDER_MARK))
			*PUSH(arena, all) =
				(struct held_value){ held->name, value->placeholder, value->value,
						     fingerprint_of(arena, config.fingerprint_key,
								    value->value,
								    strlen(value->value)) };
	}
	return all;
}
