#include "launcher/options/fields.h"

#include "launcher/base/launcher.h"

#include <ctype.h>

char *fields_next(char **rest)
{
	char *field = *rest, *out = field;

	if (*field != '"')
		return strsep(rest, ",");
	for (++*rest; **rest && (**rest != '"' || *++*rest == '"'); ++*rest)
		*out++ = **rest;
	if (**rest && **rest != ',') {
		failure_status = STATUS_REFUSED;
		die(ERROR_OPTION_REFUSED,
		    "a quoted field must end at a comma; double a quote in it");
	}
	*rest = **rest ? *rest + 1 : NULL;
	*out = 0;
	return field;
}

pairs fields_read(const char *text)
{
	pairs fields = { 0 };

	for (char *rest = arena_string(memory, text); rest;) {
		char *value = fields_next(&rest), *key = strsep(&value, "=");

		for (char *letter = key; *letter; letter++)
			*letter = (char)tolower((unsigned char)*letter);
		if (*key || value)
			*PUSH(memory, fields) = (struct pair){ key, value ? value : "true" };
	}
	return fields;
}
