/* For the policy, the broker and the proxy. A value is any text of a user's or of root's. */
#include "model/held.h"

bool held_value_fits(const char *value)
{
	for (const uint8_t *at = (const uint8_t *)value; *at; at++)
		if (*at < ' ' || *at == 0x7f)
			return false;
	return strlen(value) <= MAX_HELD_SIZE;
}

const struct held *held_named(held_list list, const char *name)
{
	EACH(held, list)
		if (streq(held->name, name))
			return held;
	return NULL;
}

#define BLANKS " \t\r\n"

const char *held_part_of(struct arena *arena, const struct held *held, const char *given)
{
	for (enum held_part part = PART_KEY_ID; part < held->part; part++) {
		given += strcspn(given, BLANKS);
		given += strspn(given, BLANKS);
	}
	return held->part == PART_WHOLE ? given : arena_copy(arena, given, strcspn(given, BLANKS));
}

char *held_value_of_file(char *text, size_t size)
{
	char *value = text_after(text, "\xef\xbb\xbf") ? text + 3 : text;

	if (strlen(text) != size)
		return NULL;
	value += strspn(value, BLANKS);
	while (text + size > value && strchr(BLANKS, text[size - 1]))
		text[--size] = 0;
	return *value && held_value_fits(value) ? value : NULL;
}
