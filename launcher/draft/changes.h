/* The files that a draft has changed since it was made, or since they were last applied. */
#pragma once

#include "launcher/draft/draft.h"
#include "launcher/draft/risks.h"

struct change {
	const char *path;
	struct version base, draft, checkout;
	enum risk risk;
	bool is_shared;	  /* the checkout has the same by now, so only the manifest lags */
	bool is_conflict; /* the checkout has another change */
	bool is_ignored;  /* by the checkout's git */
	bool is_named;	  /* by the user, itself and not by a folder above it */
};
typedef LIST(struct change) draft_changes;

/*
 * Sorted by risk, then by path. With `paths`, which are as the user typed them, only those at or
 * below one. `committed` are the paths that the draft's new commits change.
 */
draft_changes changes_find(const struct sides *sides, strings paths, strings committed);
/* "added", "changed" or "deleted". */
const char *change_kind(const struct change *change);
