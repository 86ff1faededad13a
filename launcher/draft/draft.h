/*
 * A draft is a private copy of a folder, which is called its checkout. ROOT/.drafts/NAME holds
 * `files`, which a sandbox gets, and beside it the checkout's path in `origin`, and `manifest`.
 */
#pragma once

#include "launcher/draft/manifest.h"

struct draft {
	const char *name, *directory, *files;
	const char *origin; /* NULL until it has been made */
};

/* `root` is the workspace root. Ends the process for a name that no draft can have. */
struct draft draft_named(const char *root, const char *name);
typedef LIST(struct draft) drafts;
drafts drafts_in(const char *root);

/* Until the descriptor is closed, no other process makes, applies or removes it. */
int draft_lock(const struct draft *draft);
/*
 * Makes it if it is not there. `repository` is the git directory that a linked worktree shares, or
 * NULL.
 */
void draft_ensure(struct draft *draft, const char *origin, const char *repository);
void draft_remove(const struct draft *draft);

/* Both sides, open. */
struct sides {
	const struct draft *draft;
	int files, checkout;
	struct manifest manifest;
	strings wiring; /* of the checkout */
	bool is_turned; /* the checkout stands in `files`, so that its changes go to the draft */
};
struct sides draft_open(const struct draft *draft);
