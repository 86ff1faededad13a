/*
 * The files that can start a program on the host. The guard remembers what the owner has in each.
 * A version that is neither the owner's nor harmless is set aside, and the owner's is put back.
 */
#pragma once

#include "common/arena.h"

enum file_role {
	ROLE_PROGRAM,	 /* a hook or a setting: no change is harmless */
	ROLE_DORMANT,	 /* a setting that nothing acts on yet: only the owner's version is noted */
	ROLE_HOOK,	 /* like a program, except for those that git-lfs installs */
	ROLE_GIT_CONFIG, /* harmless unless it gains a setting that is not known to be */
	ROLE_GIT_POINTER, /* a .git file: harmless if it leads where the guard also looks */
	ROLE_COMMON_DIR,  /* harmless as git writes it for a linked worktree */
	ROLE_STRATEGY,	  /* of a merge that is under way: harmless unless it names a path */
	ROLE_REBASE_LIST, /* harmless without "exec" lines */
};

/* One look at all that may have changed. */
struct pass {
	bool trusts_all;   /* no sandbox has run, so all is the owner's */
	bool is_at_rest;   /* a command has just ended, or the sandbox has */
	int64_t began;	   /* when the sandbox did, on clock_of_files */
	int64_t last_calm; /* all changes before this were dealt with */

	bool owner_configured; /* the owner has changed git's settings, which may guard more files
				*/
	bool postponed;	       /* something is to be judged at rest */
	const char *failure;   /* why the sandbox must end, or NULL */
};
extern struct pass pass;

/*
 * Judges the file or symlink at a canonical path. Returns the text that is in force afterwards, in
 * `arena`; NULL if there is none, or it cannot be read.
 */
const char *files_judge(struct arena *arena, const char *path, enum file_role role);
/* Takes the setuid and setgid bits off a file that has gained one. */
void files_judge_mode(const char *path);
/* The sandbox has this file or directory only read-only. */
void files_note_covered(const char *path);
/* From now on, no path is safe for having been covered. */
void files_forget_covers(void);
/* So that what has been deleted is not put back later. */
void files_note_deletions(void);
/* For the next sandbox. */
void files_reset(void);
