/*
 * Every change to the broker's files. A disk may hang, and no stop may wait for one, so a thread
 * for each directory makes the changes, in the order in which they came. Callers wait with a
 * deadline.
 */
#pragma once

#include "model/problem.h"

enum place { PLACE_STATE, PLACE_RUN, PLACE_RESOURCES, PLACE_RATES, PLACE_COUNT };

struct file_change {
	enum {
		FILE_WRITE,
		FILE_WRITE_SYNCED, /* for a path of two parts; makes its directory too */
		FILE_OVERWRITE,	   /* in place, for a file that is mounted or often written */
		FILE_REMOVE,	   /* never fails */
		FILE_MAKE_DIRECTORY,
		FILE_REMOVE_DIRECTORY, /* with the files in it */
		FILE_LISTEN,	       /* only in PLACE_RUN, and as the last change */
	} kind;
	const char *path; /* relative to the place */
	struct bytes content;
	unsigned mode;
};
typedef LIST(struct file_change) file_changes;
#define FILE_CHANGES(array) ((file_changes){ (array), ARRAY_LEN(array) })

#define WRITE_TIMEOUT (30 * SECOND)

MUST_USE bool writer_start(void);

/*
 * Makes the changes up to the first that fails. Returns 0, the socket of a FILE_LISTEN, or -errno.
 * Changes that have not begun in time are dropped.
 */
int writer_try(enum place place, file_changes changes, int64_t timeout);
/* The same, but they are made however late. */
int writer_ensure(enum place place, file_changes changes, int64_t timeout);

/* False, and sets the problem, if `result` is -errno. */
bool writer_succeeded(int result, const char *directory, struct problem *problem);
