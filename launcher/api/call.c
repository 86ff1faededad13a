#include "launcher/api/call.h"

#include <errno.h>
#include <json-c/json_visit.h>
#include <stdlib.h>

const char *call_text(const struct api_call *call, const char *key)
{
	return pairs_value(call->query, key);
}

/* As the engine reads one. */
bool call_flag(const struct api_call *call, const char *key)
{
	const char *const *no = WORDS("", "0", "no", "false", "none");

	while (*no && strcasecmp(*no, call_text(call, key)) != 0)
		no++;
	return !*no;
}

uint64_t call_count(const struct api_call *call, const char *key)
{
	const char *text = call_text(call, key);

	if (*text && (!text_made_of(text + (*text == '-'), DIGITS) || strlen(text) > 18))
		die(ERROR_BAD_USAGE, "'%s' needs a whole number, and not '%.64s'", key, text);
	return *text == '-' ? 0 : strtoull(text, NULL, 10);
}

int64_t call_moment(const struct api_call *call, const char *key)
{
	return *call_text(call, key) ? filter_moment(call_text(call, key)) : 0;
}

/* A NUL would cut a word or a value short. */
static int check_text(json *value, int flags, json *parent, const char *key, size_t *index,
		      void *unused)
{
	(void)flags, (void)parent, (void)key, (void)index, (void)unused;
	return json_object_get_string_len(value) && !*json_as_text(value)
		       ? JSON_C_VISIT_RETURN_ERROR
		       : JSON_C_VISIT_RETURN_CONTINUE;
}

json *call_parse(const char *text, size_t size, const char *what)
{
	json *value = json_parse(text, size);

	if (!value && !streq(launcher_trim(text), "null"))
		die(ERROR_BAD_REQUEST,
		    "%s is not valid JSON; send one value, nested at most 32 deep", what);
	if (value && json_c_visit(value, 0, check_text, NULL) < 0)
		die(ERROR_BAD_REQUEST,
		    "%s has a NUL in a text; pass such data as a file or on stdin", what);
	return value;
}

json *call_json(const struct api_call *call, const char *key)
{
	const char *text = call_text(call, key);

	return *text ? call_parse(text, strlen(text), format("'%s'", key)) : NULL;
}

/* Each kind has a list of values, or an object with them as its keys. */
strings call_filters(const struct api_call *call)
{
	json *all = call_json(call, "filters");
	const strings keys = template_keys(all);
	strings filters = { 0 };

	if (all && !json_object_is_type(all, json_type_object) &&
	    (!json_object_is_type(all, json_type_array) || json_length(all)))
		die(ERROR_BAD_REQUEST,
		    "'filters' is no object; write one such as {\"label\": [\"a=b\"]}");
	EACH(key, keys) {
		json *given = json_object_object_get(all, *key);
		const strings values = json_object_is_type(given, json_type_object)
					       ? template_keys(given)
					       : json_member_texts(memory, all, *key);

		if (given && !json_object_is_type(given, json_type_object) &&
		    !json_object_is_type(given, json_type_array))
			die(ERROR_BAD_REQUEST,
			    "the filter '%.64s' has no list of values; put its value in one", *key);
		EACH(value, values)
			strings_add(memory, &filters, format("%s=%s", *key, *value));
	}
	return filters;
}

strings filters_take(strings *filters, const char *key)
{
	strings taken = { 0 }, rest = { 0 };

	EACH(filter, *filters)
		if (text_after(*filter, key))
			strings_add(memory, &taken, text_after(*filter, key));
		else
			strings_add(memory, &rest, *filter);
	*filters = rest;
	return taken;
}

json *call_body(void)
{
	size_t size = 0;
	const char *text = arena_read(memory, STDIN_FILENO, LARGEST_JSON, &size);

	if (!text)
		die(ERROR_TOO_LARGE,
		    "the request is over 4 MiB; pass large data as a file or on stdin");

	json *body = size ? call_parse(text, size, "the request's body") : NULL;

	if (body && !json_object_is_type(body, json_type_object))
		die(ERROR_BAD_REQUEST, "the request's body is no JSON object; send one");
	return body ? body : json_object_new_object();
}
