#include "launcher/guard/sites.h"

#include "common/path.h"
#include "launcher/base/index.h"
#include "launcher/guard/files.h"
#include "launcher/guard/names.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/tree.h"
#include "launcher/guard/visit.h"

#include <errno.h>

#define FEWEST_TO_PRUNE 10000

struct site {
	struct arena arena;
	strings depends_on; /* paths; a change to one of them, or in it, marks the site */
	bool is_marked;
};

static struct index sites;	  /* by directory */
static struct index dependencies; /* every path that a site has depended on */
static bool any_marked;

static void mark(struct site *site)
{
	site->is_marked = any_marked = true;
}

static void judge_site(struct arena *arena, struct site *site, strings *to_cover)
{
	const char *directory = index_key(site);
	OWNED_FD int fd = path_open(directory);
	strings depends_on = { 0 };

	site->is_marked = false;
	arena_free(&site->arena);
	site->depends_on = (strings){ 0 };
	if (fd < 0) {
		if (errno == EACCES)
			tree_note_locked(directory);
		else
			index_remove(&sites, site);
		return;
	}
	visit_site(&(struct visit){ arena, &depends_on, to_cover }, directory);
	EACH(path, depends_on) {
		strings_add(&site->arena, &site->depends_on, arena_string(&site->arena, *path));
		index_entry(&dependencies, *path, 1);
	}
}

static void add_site(const char *directory)
{
	mark(index_entry(&sites, directory, sizeof(struct site)));
}

void sites_open(void)
{
	OWNED_ARENA struct arena scratch = { 0 };

	EACH(mount, guard_mounts.mounts) {
		if (!mount_is_guarded(mount))
			continue;
		for (const char *above = mount->source;
		     !streq(above = path_parent(&scratch, above), "/");)
			if (path_exists(above, ".git") || path_is_git_directory(above) ||
			    name_marks_site(
				    arena_copy(&scratch, path_within(mount->source, above),
					       strcspn(path_within(mount->source, above), "/"))))
				add_site(above);
	}
}

static void mark_dependents(const char *path, const char *listing)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &sites);

	EACH(entry, entries) {
		struct site *site = *entry;

		if (!site->is_marked && (strings_have(site->depends_on, path) ||
					 strings_have(site->depends_on, listing)))
			mark(site);
	}
}

static void mark_below(const char *directory)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &sites);

	EACH(entry, entries)
		if (path_below(index_key(*entry), directory))
			mark(*entry);
}

void sites_notice(const char *directory, const char *name)
{
	if (name_marks_site(name) && path_guarded_by(directory) &&
	    (!name_marks_git_directory(name) || path_is_git_directory(directory)))
		add_site(directory);
	/* Settings that lay in no checkout until now. */
	if (streq(name, ".git"))
		mark_below(directory);
	if (!dependencies.count)
		return;

	OWNED_ARENA struct arena scratch = { 0 };
	const char *path = path_join(&scratch, directory, name),
		   *listing = path_join(&scratch, directory, ".");

	if (index_find(&dependencies, path) || index_find(&dependencies, listing))
		mark_dependents(path, listing);
}

void sites_mark_all(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &sites);

	EACH(entry, entries)
		mark(*entry);
}

bool sites_are_marked(void)
{
	return any_marked;
}

/* Those of sites that have gone would otherwise pile up, as under a test suite's repositories. */
static void prune_dependencies(index_entries entries)
{
	static size_t limit = FEWEST_TO_PRUNE;

	if (dependencies.count < limit)
		return;
	index_free(&dependencies);
	EACH(entry, entries)
		EACH(path, ((struct site *)*entry)->depends_on)
			index_entry(&dependencies, *path, 1);
	limit = 2 * dependencies.count + FEWEST_TO_PRUNE;
}

void sites_judge(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &sites);

	any_marked = false;
	prune_dependencies(entries);
	EACH(entry, entries) {
		OWNED_ARENA struct arena arena = { 0 };
		struct site *site = *entry;

		if (site->is_marked || pass.owner_configured)
			judge_site(&arena, site, NULL);
	}
}

strings sites_list(struct arena *arena)
{
	const index_entries entries = index_list(arena, &sites);
	strings directories = { 0 };

	EACH(entry, entries)
		strings_add(arena, &directories, index_key(*entry));
	strings_sort(directories);
	return directories;
}

/*
 * A cover cannot be removed, so a checkout further down has none: the sandbox may want to delete
 * it.
 */
static bool is_at_a_top(struct arena *arena, const char *directory)
{
	EACH(mount, guard_mounts.mounts)
		if (mount_is_guarded(mount) && mount->kind == MOUNT_BIND &&
		    (path_within(mount->source, directory) ||
		     path_within(directory, path_join(arena, mount->source, ".git/modules"))))
			return true;
	return false;
}

strings sites_to_cover(struct arena *arena)
{
	const index_entries entries = index_list(arena, &sites);
	strings paths = { 0 };

	EACH(entry, entries)
		if (is_at_a_top(arena, index_key(*entry)))
			judge_site(arena, *entry, &paths);
	return paths;
}
