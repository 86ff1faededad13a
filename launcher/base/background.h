/*
 * Starts this program again, as a process that outlives us and has nothing of ours but what is
 * named.
 */
#pragma once

#include "common/arena.h"

struct background {
	strings words;	     /* after the program's name */
	strings environment; /* NAME=VALUE */
	const int *fds;	     /* become 0, 1, 2, 3 and so on; -1 for /dev/null */
	size_t fd_count;
	const char *program; /* NULL for the very one that we run */
};

/* In a program other than `gangway`: the one that stands for NULL above. */
extern const char *background_launcher;

void background_start(struct background process);

/* The path of another of our programs, which lies beside the one that we run. */
const char *background_program_beside(const char *name);
/* The path of the program that an upgrade has put in place of the one that we run; or NULL. */
const char *background_newer_program(void);
/* Runs that program in our place. `first` may be NULL, and `words` end with NULL. */
_Noreturn void background_become(const char *name, const char *first, char **words);
