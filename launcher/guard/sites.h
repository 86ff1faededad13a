/*
 * The sites in the mounts, and which of them must be visited again. A site is a directory where
 * git, an agent or an editor finds its settings.
 */
#pragma once

#include "common/arena.h"

/* Adds the directories above the mounts, whose settings may lie inside one. */
void sites_open(void);
/* Something has happened to this name. */
void sites_notice(const char *directory, const char *name);
void sites_mark_all(void);
bool sites_are_marked(void);
/* Has the files of each marked site judged. */
void sites_judge(void);
/* The directory of each, sorted. */
strings sites_list(struct arena *arena);
/*
 * Has the files judged of the sites at the top of a mount. Returns the paths there to make
 * read-only.
 */
strings sites_to_cover(struct arena *arena);
