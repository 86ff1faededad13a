/*
 * One state file for each sandbox, named by its short id. While the file is there, the sandbox's
 * stop is still owed a record. Once that is written, an empty marker takes its place for as long as
 * the engine has the container.
 */
#pragma once

#include "broker/state/state_file.h"
#include "model/problem.h"

MUST_USE bool states_write(const char *short_id, struct state_file *file, struct problem *problem);
/* Puts the marker in place of the file. With one, a later broker knows that no record is owed. */
void states_mark(const char *short_id);
/* Removes both. */
void states_forget(const char *short_id);

/* These read the disk on the caller's thread, and so are only for the start and the sweep. */

/* The names of all files, markers and unfinished files. Returns 0 or -errno. */
MUST_USE int states_list(struct arena *arena, strings *names);
/* False if it is damaged. */
MUST_USE bool states_read(struct arena *arena, const char *short_id, struct state_file *file);
/* Whether there is surely neither a file nor a marker. */
bool states_lack(const char *short_id);
