/* JSON for records and for people's scripts. */
#pragma once

#include "common/json.h"

json *json_add_thousandths(json *parent, const char *key, uint64_t thousandths);
/* One line in which no character can act on a terminal. */
char *json_line(struct arena *arena, json *value);
