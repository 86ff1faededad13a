/*
 * Reads a command line:
 *
 *	while (at_option(args))
 *		if (!flag(args, "all", 'a', &all) && !text_option(args, "name", 0, &name))
 *			bad_option(args);
 */
#pragma once

#include "model/limits.h"

struct args {
	char **next;
	const char *command, *help;
	bool anywhere; /* options may follow operands */
	bool takes_h;  /* so that is no short form of --help */
	strings operands;
	char *cluster; /* the rest of "-it" */
	strings tried;
};

/* Handles --help, and gathers the operands. */
bool args_at_option(struct args *args);
bool args_flag(struct args *args, const char *name, char letter, bool *set);
/* NULL unless this is the option at hand. It points into the process's own command line. */
char *args_value(struct args *args, const char *name, char letter);
bool args_text(struct args *args, const char *name, char letter, const char **text);
bool args_list(struct args *args, const char *name, char letter, strings *list);
bool args_json(struct args *args);
_Noreturn void args_reject(const struct args *args);

_Noreturn void args_complain(const struct args *args, const char *complaint);
void args_expect(const struct args *args, size_t least, size_t most, const char *what);
uint64_t args_limit(enum limit limit, const char *text, const char *where);

typedef int subcommand(struct args *args);

struct command_entry {
	const char *name;
	subcommand *run;
};

/* Runs the entry that the next word names. The table ends with an empty one. */
int args_dispatch(struct args *args, const struct command_entry *table);
