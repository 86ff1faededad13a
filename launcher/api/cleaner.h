/*
 * Testcontainers starts Ryuk, a container with the API's socket, to remove what a test run leaves.
 * No sandbox gets that socket, so a process of the owner's plays its part: a *cleaner*. The API
 * shows it as a container. It has no sandbox, and only its removals are on record.
 */
#pragma once

#include "launcher/docker/docker.h"
#include "launcher/ports/listeners.h"

/* Clients wait for its first word. */
#define CLEANER_LOG "Started: Gangway cleans up in place of Ryuk"

/* cleaners.c */
bool cleaner_is_image(const char *name);
json *cleaner_image(const char *name);
/* For the body of a create request. Returns its ID, or ends the process. */
const char *cleaner_start(const char *name, json *body);
containers cleaners_list(void);
bool cleaner_has_id(const char *id);
/* False if it is no cleaner. */
bool cleaner_end(const struct container *container);

static inline bool container_is_cleaner(const struct container *container)
{
	return !*container->brokers_name;
}

/* cleaning.c */

/* Each of a client's lines gives filters, and what passes all of those is removed. */
typedef LIST(strings) cleaning_list;

/* None unless it has some, and each names a label. */
strings cleaning_read_line(const char *line);
/* Until no client has come for `patience` at first, or for `grace` after the last. */
cleaning_list cleaning_listen(listeners all, int64_t patience, int64_t grace);
void cleaning_remove(cleaning_list wishes);
