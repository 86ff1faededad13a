#include "launcher/draft/changes.h"

#include "common/open_path.h"
#include "common/path.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/ignoring.h"
#include "launcher/draft/wiring.h"
#include "launcher/guard/paths.h"
#include "transfer/layer.h"

#include <limits.h>
#include <stdlib.h>

struct search {
	const struct sides *sides;
	bool *is_seen; /* for each entry of the manifest */
	mode_t mask;
	draft_changes changes;
};

static bool may_be_same(const struct version *a, const struct version *b)
{
	return a->mode == b->mode && a->size == b->size;
}

static bool is_as_at_base(int top, const char *path, struct version *now,
			  const struct version *base, bool has_same_stamp)
{
	if (!may_be_same(now, base) || !now->mode)
		return may_be_same(now, base);
	return base->has_hash ? folder_hash(top, path, now) &&
					memcmp(now->hash, base->hash, sizeof now->hash) == 0
			      : has_same_stamp;
}

static void compare(struct search *search, const char *path, struct version base,
		    struct version draft)
{
	const struct sides *sides = search->sides;
	struct change change = { .base = base };

	/* A sandbox's umask gives nobody a right that the user's own would not. */
	if (S_ISREG(draft.mode))
		draft.mode &= ~search->mask | (S_ISREG(base.mode) ? base.mode : 0);
	if (is_as_at_base(sides->files, path, &draft, &base, false))
		return;
	change.path = arena_string(memory, path);
	change.risk = risk_of_file(sides->files, sides->checkout, path, draft.mode);
	if (change.risk > RISK_STARTS && wiring_has(sides->wiring, path))
		change.risk = RISK_STARTS;
	change.checkout = folder_look(sides->checkout, path);
	if (may_be_same(&draft, &change.checkout) && draft.mode)
		folder_hash(sides->files, path, &draft);
	change.draft = draft;
	change.is_shared = is_as_at_base(sides->checkout, path, &change.checkout, &draft, false);
	/* The draft's own file may still have the rights that the umask took from its copy. */
	if (sides->is_turned && S_ISREG(base.mode) && S_ISREG(change.checkout.mode))
		base.mode = change.checkout.mode;
	change.is_conflict = !change.is_shared && change.risk != RISK_GIT &&
			     !is_as_at_base(sides->checkout, path, &change.checkout, &base,
					    stamps_equal(change.checkout.stamp, base.stamp));
	*PUSH(memory, search->changes) = change;
}

/* A draft gets no mount, and no directory that the user cannot read. */
static bool would_be_copied(int checkout, const char *path)
{
	OWNED_FD int found =
		open_path(checkout, path, O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);

	return found >= 0 && faccessat(found, ".", R_OK | X_OK, 0) == 0;
}

static bool visit(void *context, const char *path, const struct stat *st)
{
	struct search *search = context;
	const struct manifest *manifest = &search->sides->manifest;
	const struct version draft = version_of(st);

	/* With no repository in the checkout, the draft's commits have nowhere to go. */
	const bool is_compared =
		path_is_compared(path) || (streq(path, ".git/logs/HEAD") &&
					   !path_exists(search->sides->draft->origin, ".git"));

	if (!draft.mode || !is_compared)
		return !streq(path, ".git/objects") &&
		       (!search->sides->is_turned || would_be_copied(search->sides->files, path));

	const struct manifest_entry *entry = manifest_find(manifest, path);

	if (entry)
		search->is_seen[entry - manifest->entries.v] = true;
	/* Not by its size, which a power cut may have lost. */
	if (!entry || !stamps_equal(entry->copy, draft.stamp))
		compare(search, path, entry ? entry->base : (struct version){ 0 }, draft);
	return true;
}

/* Inside the checkout a path starts here, as for git. Anywhere else it starts at its top. */
static const char *from_the_top(const char *origin, const char *typed)
{
	char here[PATH_MAX];
	const char *start = getcwd(here, sizeof here) && path_within(here, origin) ? here : origin;
	const char *full = *typed == '/' ? typed : format("%s/%s", start, typed);

	return path_within(format("/%s", layer_clean_path(memory, full)), origin);
}

static draft_changes choose(draft_changes all, const char *origin, strings paths)
{
	bool *is_chosen = arena_alloc(memory, all.n);
	draft_changes chosen = { 0 };

	EACH(typed, paths) {
		const char *path = from_the_top(origin, *typed);
		bool is_found = false;

		EACH(change, all) {
			if (!path || (*path && !path_within(change->path, path)))
				continue;
			is_found = is_chosen[change - all.v] = true;
			change->is_named |= streq(change->path, path);
		}
		if (!is_found)
			die(ERROR_BAD_USAGE,
			    "the draft has no change at '%.300s'; 'gangway draft diff' lists those "
			    "that it has",
			    *typed);
	}
	EACH(change, all)
		if (is_chosen[change - all.v])
			*PUSH(memory, chosen) = *change;
	return chosen;
}

static int by_risk(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return a->risk != b->risk ? (int)a->risk - (int)b->risk : strcmp(a->path, b->path);
}

draft_changes changes_find(const struct sides *sides, strings paths, strings committed)
{
	const manifest_entries entries = sides->manifest.entries;
	struct search search = { sides, arena_alloc(memory, entries.n), umask(0) };

	umask(search.mask);
	search.mask = sides->is_turned ? 0 : search.mask;
	folder_walk(sides->files, "", visit, &search);
	EACH(entry, entries)
		if (!search.is_seen[entry - entries.v])
			compare(&search, entry->path, entry->base, (struct version){ 0 });
	if (search.changes.n)
		qsort(search.changes.v, search.changes.n, sizeof *search.changes.v, by_risk);
	if (!sides->is_turned)
		ignoring_mark(sides, search.changes, committed);
	return paths.n ? choose(search.changes, sides->draft->origin, paths) : search.changes;
}

const char *change_kind(const struct change *change)
{
	return !change->base.mode ? "added" : change->draft.mode ? "changed" : "deleted";
}
