/* Building JSON with json-c, with text made valid. */
#pragma once

#include "common/arena.h"

#include <json-c/json.h>

typedef struct json_object json;

static inline void json_drop(json **value)
{
	json_object_put(*value);
}
#define OWNED_JSON __attribute__((cleanup(json_drop)))

json *json_text(const char *text);

/* Each adds to an object under `key`, or to an array if `key` is NULL, and returns the value. */
json *json_add(json *parent, const char *key, json *value);
json *json_add_object(json *parent, const char *key);
json *json_add_array(json *parent, const char *key);
json *json_add_text(json *parent, const char *key, const char *text);
json *json_add_texts(json *parent, const char *key, strings texts);
json *json_add_number(json *parent, const char *key, uint64_t number);

json *json_add_bool(json *parent, const char *key, bool value);
