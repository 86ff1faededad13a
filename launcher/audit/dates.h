/* Dates as people type them. */
#pragma once

#include "common/arena.h"

/*
 * The moment as the log spells it, in UTC, or NULL. Local time unless the text says otherwise.
 * With `end`, a whole day or minute means the moment just after it.
 */
const char *date_parse(struct arena *arena, const char *text, bool end);
