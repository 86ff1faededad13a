/*
 * Reads a command line:
 *
 *	while (at_option(args))
 *		if (!flag(args, "all", 'a', &all) && !text_option(args, "name", 0, &name))
 *			bad_option(args);
 */
#pragma once

#include "common/protocol.h"

struct args {
	char **next;
	const char *command, *help;
	bool anywhere; /* options may follow operands */
	strings operands;
	char *cluster; /* the rest of "-it" */
	strings tried;
};

/* Handles --help, and gathers the operands. */
bool at_option(struct args *args);
bool flag(struct args *args, const char *name, char letter, bool *set);
/* NULL unless this is the option at hand. It points into the process's own command line. */
char *value_of(struct args *args, const char *name, char letter);
bool text_option(struct args *args, const char *name, char letter, const char **text);
bool list_option(struct args *args, const char *name, char letter, strings *list);
bool json_option(struct args *args);
_Noreturn void bad_option(const struct args *args);

_Noreturn void usage_error(const struct args *args, const char *complaint);
void expect_operands(const struct args *args, size_t least, size_t most, const char *what);
uint64_t limit_from(enum limit limit, const char *text, const char *where);

typedef int subcommand(struct args *args);

struct command_entry {
	const char *name;
	subcommand *run;
};

/* Runs the entry that the next word names. The table ends with an empty one. */
int dispatch(struct args *args, const struct command_entry *table);
