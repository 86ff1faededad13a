/* The files in which people keep secrets, and how to find those in them. Pure. */
#pragma once

#include "common/arena.h"

/* One secret, as a file has it. */
struct finding {
	const char *name, *value;
	const char *host;     /* that it is a login for, or empty */
	const char *spelling; /* the value as it stands in the file, perhaps encoded */
	const char *user;     /* not NULL if the spelling is base64: "USER:", or "" */
};
typedef LIST(struct finding) finding_list;

/* By the name alone. The first is quick, and says whether the second could be true. */
bool secret_file_has_name(const char *name);
bool secret_file_is(const char *path);

/*
 * `text` is as dotenv_normalise gives it. `listed` has the names of the policy's credentials. A
 * file with no usual name is read as a credential file, of unknown format.
 */
finding_list secret_file_read(struct arena *arena, const char *path, const char *text,
			      strings listed);
