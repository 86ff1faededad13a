/*
 * The host's paths that a sandbox has mounted. The sandbox can put a symlink anywhere in them, so
 * the guard works on canonical paths, and opens them through no symlink.
 */
#pragma once

#include "model/spec.h"

#include <sys/stat.h>

/* These are set once, for all the sandboxes that a guard serves. */
extern struct spec guard_mounts; /* only its mounts */
extern const char *guard_home;	 /* the home directory in the sandbox */
extern bool guard_is_off;	 /* --unguarded: only secrets are looked for */

bool mount_is_searched(const struct mount *mount);
bool mount_is_guarded(const struct mount *mount);
/* A guarded mount that holds the path, or NULL. */
const struct mount *path_guarded_by(const char *path);
/* Whether it is, holds or lies in a guarded mount. */
bool path_touches_guarded(const char *path);
/* Whether the files of this directory are searched for secrets. */
bool path_is_near_the_top(const char *directory);

const char *path_join(struct arena *arena, const char *directory, const char *name);
const char *path_parent(struct arena *arena, const char *path);
bool path_exists(const char *directory, const char *name);

/* With O_PATH; it may be a symlink itself. -1 with errno. */
int path_open(const char *path);
/* A name for an open file, which works whatever becomes of its path. */
const char *path_of_descriptor(struct arena *arena, int fd);
/* Opens that again for reading. With `insist`, its owner's right to read it is given back. */
int path_reopen(int fd, bool insist);
/* Gives the owner back all rights to this directory, and to those above it that changed `since`. */
void path_unlock(const char *directory, int64_t since);

int64_t stat_changed(const struct stat *st); /* in nanoseconds */
int64_t clock_of_files(void);		     /* the same, and never ahead of a new file's times */
