/* The KEY=VALUE,KEY=VALUE of Docker's --mount, --secret and --output. */
#pragma once

#include "common/arena.h"

/*
 * Takes the next field off `rest`, which is NULL after the last. As in CSV, one in double quotes
 * may hold commas, and a quote that is written twice. It ends the process at one that is malformed.
 */
char *fields_next(char **rest);
/* The keys are in lower case, and one that stands alone has the value "true". */
pairs fields_read(const char *text);
