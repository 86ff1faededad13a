/* A server's error, passed on by a careless command, must not be taken for a value that never
 * lapses. */
#include "minter/output.h"

#include "common/json.h"

#define LONGEST_LIFE (10 * 366 * DAY)

static const char *read_object(struct arena *arena, const char *text, struct minted *minted)
{
	OWNED_JSON json *object = json_parse(text, strlen(text));
	json *value = json_member(object, "value", json_type_string), *expiry = NULL;

	if (!value)
		return "printed JSON that is malformed, or has no \"value\"";
	minted->value = held_value_of_file(arena_copy(arena, json_object_get_string(value),
						      (size_t)json_object_get_string_len(value)),
					   (size_t)json_object_get_string_len(value));
	if (!minted->value)
		return "printed a value that is not one line of at most 8 KiB";
	if (!json_object_object_get_ex(object, "expires_in", &expiry))
		return "printed JSON with no \"expires_in\"; for a value that does not lapse, "
		       "print it alone";

	const double seconds = json_object_get_double(expiry);

	if (!(seconds >= 1))
		return "printed an \"expires_in\" that is not a number of seconds, from 1";
	minted->lifetime =
		seconds * SECOND < LONGEST_LIFE ? (int64_t)(seconds * SECOND) : LONGEST_LIFE;
	return NULL;
}

const char *output_read(struct arena *arena, struct bytes output, struct minted *minted)
{
	char *text = arena_copy(arena, output.data, output.size);
	const char *start = text_after(text, "\xef\xbb\xbf") ?: text;

	*minted = (struct minted){ 0 };
	if (start[strspn(start, " \t\r\n")] == '{' && strlen(text) == output.size)
		return read_object(arena, start, minted);
	minted->value = held_value_of_file(text, output.size);
	/* That is what jq prints for a member that is not there. */
	return minted->value && !streq(minted->value, "null")
		       ? NULL
		       : "printed no value, or not as one line of at most 8 KiB";
}
