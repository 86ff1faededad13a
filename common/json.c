/* What is parsed may be anything, so each reader gives an empty value for another type. */
#include "common/json.h"

#include <limits.h>

json *json_parse(const char *text, size_t size)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct json_tokener *tokener = size < INT_MAX ? json_tokener_new() : NULL;

	if (!tokener)
		return NULL;
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);

	/* The final NUL tells the parser that a bare number has ended. */
	json *value = json_tokener_parse_ex(tokener, arena_copy(&arena, text, size), (int)size + 1);

	if (json_tokener_get_parse_end(tokener) < size) {
		json_object_put(value);
		value = NULL;
	}
	json_tokener_free(tokener);
	return value;
}

json *json_member(json *object, const char *key, json_type type)
{
	json *member = json_object_object_get(object, key);

	return json_object_is_type(member, type) ? member : NULL;
}

const char *json_as_text(json *value)
{
	const char *text =
		json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";

	return strlen(text) == (size_t)json_object_get_string_len(value) ? text : "";
}

const char *json_member_text(json *object, const char *key)
{
	return json_as_text(json_object_object_get(object, key));
}

int64_t json_member_number(json *object, const char *key)
{
	return json_object_get_int64(json_member(object, key, json_type_int));
}

bool json_member_bool(json *object, const char *key)
{
	return json_object_get_boolean(json_member(object, key, json_type_boolean));
}

size_t json_length(json *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

strings json_member_texts(struct arena *arena, json *object, const char *key)
{
	json *array = json_member(object, key, json_type_array);
	strings texts = { 0 };

	for (size_t i = 0; i < json_length(array); i++)
		strings_add(arena, &texts,
			    arena_string(arena, json_as_text(json_object_array_get_idx(array, i))));
	return texts;
}

void json_prepare(void)
{
	json_object_put(json_parse("{\"a\":0}", strlen("{\"a\":0}")));
}
