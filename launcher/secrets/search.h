/* Decides what a sandbox gets of each secret in a file: a placeholder, or the value on record. */
#pragma once

#include "ipc/launcher.h"

#define LARGEST_SECRET_FILE (256 * KIB)

struct secret_search {
	struct arena *arena;
	const struct profile *profile;
	struct placeholder_key key;
	pairs own;     /* the caller's values of held credentials, by name; those found are added */
	bool may_hold; /* a value that is found can go to the sandbox's proxy */
	bool reports_all; /* `found` has every held value, whether it could be held or not */

	variables found;  /* for the request */
	strings not_held; /* "NAME in PATH", for each placeholder that will not work */
	bool stopped_short;
};

/* Returns the text to show in place of the file's, or NULL if the file has no held credential. */
const char *secrets_examine(struct secret_search *search, const char *path, const char *text,
			    size_t size);
/* The same for an open file, which is read from its start. */
const char *secrets_examine_file(struct secret_search *search, const char *path, int fd);
/* What to tell the caller, or NULL. */
const char *secrets_note(const struct secret_search *search);
