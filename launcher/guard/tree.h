/* Watches the directories of a sandbox's mounts with inotify, and says which names have changed. */
#pragma once

#include "common/arena.h"

enum tree_news {
	TREE_LISTED,	/* it was there when the guard began */
	TREE_APPEARED,	/* made, moved here, found in a new directory, or its mode changed */
	TREE_CHANGED,	/* written to, or gone */
	TREE_UNCERTAIN, /* anything may have changed; there is no directory and no name */
};

struct tree {
	void (*tell)(enum tree_news news, const char *directory, const char *name);
	int fd;
	bool missed_guarded, missed_secrets; /* a bound was reached, or a directory is closed */
	const char *failure;		     /* why a checkout can no longer be watched, or NULL */
};
extern struct tree tree;

/* Walks the mounts. Set `tell` first. */
void tree_open(void);
/* Tells all that has happened. False if nothing had. */
bool tree_drain(void);
/*
 * The guard works by paths, so it fails if a mount's has changed. No event says that a parent
 * moved.
 */
void tree_check_mounts(void);
/*
 * A file can be written under another name, a hard link, so a guarded one gets a watch of its own.
 */
void tree_watch_file(int fd);
/* A directory on the way to this path cannot be entered. It is looked at again once it can. */
void tree_note_locked(const char *path);
/* At a sandbox's end: opens the directories that it has locked, and walks what was not watched. */
void tree_finish(int64_t began);
