/*
 * What Docker's clients expect of a container, and the broker has no use for. It lies in a file of
 * the owner's, so every program of theirs sees the same. It has no credential's value.
 */
#pragma once

#include "launcher/docker/containers.h"

struct extras {
	const char *name;	  /* if it is not its sandbox's, as after a rename; or NULL */
	struct bytes description; /* of a container that is not kept; or empty */
	strings exposed;	  /* as in 80/tcp */
	bool input_once;	  /* its input ends with the first attachment's */
	bool ports_are_closed;	  /* until it is started */
};

/* All is empty for a container that has none. */
struct extras extras_read(const char *id);
/* Ends the process on failure. */
void extras_write(const char *id, struct extras extras);
/* Whether any container may have a name there. This is much quicker than to read them. */
bool extras_have_names(void);
/* These also forget the container's values. The second is for those that went by themselves. */
void extras_remove(const char *id);
void extras_tidy(containers all);

/* Of a file in their directory. As open(2), with the directory made if O_CREAT is given. */
int extras_open(const char *name, int flags);
const char *extras_path(const char *name);
strings extras_files(void);
