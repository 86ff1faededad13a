/* .env files, as people save them. Nothing is expanded. */
#pragma once

#include "common/arena.h"

struct dotenv_value {
	const char *name, *value;
	const char *spelling; /* the value as the file has it, inside any quotes */
	size_t line;
	bool in_backticks; /* which stay, though Node's dotenv takes them for quotes */
};

struct dotenv {
	LIST(struct dotenv_value) values; /* by name */
	LIST(size_t) bad_lines;
};

/* UTF-8 with no byte order mark, in which every line ends in a newline. */
char *dotenv_normalise(struct arena *arena, const char *text, size_t size);
struct dotenv dotenv_parse(struct arena *arena, const char *text, size_t size);
/* The last value of that name, or NULL. */
const struct dotenv_value *dotenv_find(const struct dotenv *dotenv, const char *name);
