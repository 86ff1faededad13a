/* Reading JSON, with types checked. */
#pragma once

#include "common/json_write.h"

/* Before a process gives up its files: json-c may open one to seed its hashes. */
void json_prepare(void);

/* NULL unless all of `text` is one JSON value. */
json *json_parse(const char *text, size_t size);

/* A member that is absent or of another type reads as NULL, "", 0 or false. */
json *json_member(json *object, const char *key, json_type type);
const char *json_member_text(json *object, const char *key);
int64_t json_member_number(json *object, const char *key);
/* Copies of the texts in an array. */
strings json_member_texts(struct arena *arena, json *object, const char *key);
bool json_member_bool(json *object, const char *key);
const char *json_as_text(json *value);

/* An array's length, and 0 for anything else. */
size_t json_length(json *array);
