#include "launcher/guard/watch.h"

#include "launcher/base/launcher.h"
#include "launcher/guard/covers.h"
#include "launcher/guard/evidence.h"
#include "launcher/guard/files.h"
#include "launcher/guard/masks.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"
#include "launcher/guard/sites.h"
#include "launcher/guard/tree.h"
#include "launcher/guard/worktrees.h"
#include "launcher/requests/own_client.h"

#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>

/* A look at everything may take this share of the time. */
#define CHECK_SHARE 50

static bool is_open;
static int64_t next_check;

static void hear(enum tree_news news, const char *directory, const char *name)
{
	char path[PATH_MAX + NAME_MAX];
	struct stat st;

	if (news == TREE_UNCERTAIN) {
		sites_mark_all();
		masks_mark_all();
		return;
	}
	sites_notice(directory, name);
	masks_notice(directory, name);
	if (news != TREE_APPEARED || pass.trusts_all)
		return;
	snprintf(path, sizeof path, "%s/%s", directory, name);
	if (path_guarded_by(path) && (lstat(path, &st) < 0 || st.st_mode & (S_ISUID | S_ISGID)))
		files_judge_mode(path);
}

/* They outlast the order that brought them. */
static void open_mounts(const struct sandbox_info *sandbox)
{
	EACH(mount, sandbox->spec.mounts) {
		struct mount *copy = PUSH(memory, guard_mounts.mounts);

		*copy = (struct mount){ arena_string(memory, mount->source),
					arena_string(memory, mount->target), .type = mount->type,
					.kind = mount->kind, .read_only = mount->read_only };
	}
	guard_home = arena_string(memory, sandbox->home);
	guard_is_off = sandbox->spec.options.unguarded;
	tree.tell = hear;
	tree_open();
	sites_open();
	is_open = true;
}

/* Those for which there is no room are still watched. */
static void add_covers(struct arena *arena, strings paths, cover_list *covers)
{
	strings_sort(paths);
	EACH(path, paths) {
		struct stat st;

		if (lstat(*path, &st) < 0 || !(S_ISDIR(st.st_mode) || S_ISREG(st.st_mode)) ||
		    path_guarded_by(*path)->kind != MOUNT_BIND)
			continue;
		if (covers_add(arena, covers, *path, &st, NULL))
			files_note_covered(*path);
	}
}

struct guard_plan watch_plan(struct arena *arena, const struct guard_order *order)
{
	const struct spec *spec = &order->sandbox.spec;
	struct secret_search *search = arena_alloc(arena, sizeof *search);
	struct guard_plan plan = { 0 };
	struct protection *protection = &plan.protection;

	pass = (struct pass){ .trusts_all = true };
	if (!is_open)
		open_mounts(&order->sandbox);
	while (tree_drain())
		continue;
	tree_check_mounts();
	files_note_deletions();
	*search = (struct secret_search){ arena, view_profile(&order->view, spec->profile),
					  order->view.placeholder_key, order->own,
					  spec->network == NETWORK_PROXY };
	masks_plan(search, &protection->covers);
	add_covers(arena, sites_to_cover(arena), &protection->covers);
	sites_judge();

	const strings directories = sites_list(arena);

	EACH(directory, directories)
		worktrees_keep(arena, *directory, &protection->covers);
	search->stopped_short |= tree.missed_secrets;
	protection->secrets = search->found;
	protection->search = search->stopped_short ? SEARCH_STOPPED_SHORT : SEARCH_WHOLE;
	protection->watches_all = !tree.missed_guarded;
	if (secrets_note(search))
		strings_add(arena, &plan.notes, secrets_note(search));
	if (watch_failure())
		problem_set(&plan.problem, ERROR_GUARD_FAILED, "cannot guard the mounts: %s",
			    watch_failure());
	return plan;
}

void watch_begin(void)
{
	pass.began = pass.last_calm = clock_of_files();
	while (tree_drain())
		continue;
	if (sites_are_marked())
		sites_judge();
	pass.trusts_all = pass.owner_configured = false;
	next_check = 0;
	masks_judge();
}

static void judge(void)
{
	if (sites_are_marked()) {
		files_note_deletions();
		sites_judge();
	}
	/* The sites that came before the changed setting have not seen it. */
	if (pass.owner_configured) {
		sites_mark_all();
		sites_judge();
	}
	pass.owner_configured = false;
	masks_judge();
}

static bool has_news(void)
{
	int waiting = 0;

	return ioctl(tree.fd, FIONREAD, &waiting) == 0 && waiting > 0;
}

bool watch_catch_up(bool is_at_rest)
{
	int64_t now = clock_of_files();
	bool any = tree_drain();

	/* A sandbox that never pauses must not keep its launchers waiting. */
	for (int64_t deadline = clock_after(SECOND);
	     is_at_rest && clock_now() < deadline && tree_drain();)
		continue;
	if (pass.trusts_all)
		return any;
	pass.is_at_rest = is_at_rest;
	if (is_at_rest && pass.postponed) {
		pass.postponed = false;
		sites_mark_all();
	}

	bool is_calm = !has_news();

	judge();
	if (is_calm)
		pass.last_calm = now;
	return any;
}

void watch_check_all(void)
{
	int64_t from = clock_now();
	uint64_t usage = evidence_usage();

	tree_check_mounts();
	if (!evidence_has_run(usage) || from < next_check)
		return;
	sites_mark_all();
	watch_catch_up(false);
	if (!has_news() && !pass.postponed)
		evidence_set_checked(usage);
	next_check = from + (clock_now() - from) * CHECK_SHARE;
}

void watch_finish(void)
{
	tree_finish(pass.began);
	watch_catch_up(true);
}

void watch_end(void)
{
	pass = (struct pass){ .trusts_all = true };
	masks_reset();
	files_reset();
}

const char *watch_failure(void)
{
	return pass.failure ? pass.failure : tree.failure;
}
