/* Lists of NAME=value, for the guest's commands. Values may be credentials, and are only copied. */
#include "guest/guest.h"

static const char **find(strings env, const char *name, size_t length)
{
	EACH(entry, env)
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return entry;
	return NULL;
}

const char *environment_get(strings env, const char *name)
{
	const char **entry = find(env, name, strlen(name));

	return entry ? *entry + strlen(name) + 1 : NULL;
}

void environment_put(struct arena *arena, strings *env, const char *entry)
{
	const char **present = find(*env, entry, strcspn(entry, "="));

	*(present ? present : PUSH(arena, *env)) = entry;
}

void environment_set(struct arena *arena, strings *env, const char *name, const char *value)
{
	environment_put(arena, env, arena_format(arena, "%s=%s", name, value));
}

strings environment_copy(struct arena *arena, strings env)
{
	strings copy = { 0 };

	EACH(entry, env)
		strings_add(arena, &copy, arena_string(arena, *entry));
	return copy;
}

const char *environment_name(struct arena *arena, const char *entry)
{
	return arena_copy(arena, entry, strcspn(entry, "="));
}
