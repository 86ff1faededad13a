/* draft ls, diff, apply and rm. */
#include "launcher/draft/draft.h"

#include "launcher/cli/commands.h"
#include "launcher/cli/workspaces.h"
#include "launcher/draft/applying.h"
#include "launcher/draft/branches.h"
#include "launcher/draft/review.h"
#include "launcher/draft/unapplied.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"

#include <stdio.h>

struct choice {
	struct workspaces place;
	struct draft draft;
	strings paths;
	bool all, flag;
};

/* `flag` is the one option that only this command has, or NULL. */
static struct choice choose(struct args *args, size_t least, size_t most, const char *flag,
			    char letter)
{
	const char *profile = own_profile();
	struct choice choice = { 0 };

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "profile", 0, &profile) &&
		    !(most > 1 && args_flag(args, "all", 'a', &choice.all)) &&
		    !(flag && args_flag(args, flag, letter, &choice.flag)))
			args_reject(args);
	args_expect(args, least, most, "a draft's name");
	choice.place = workspaces_look(profile);
	if (!args->operands.n)
		return choice;
	choice.draft = draft_named(choice.place.root, args->operands.v[0]);
	choice.paths = (strings){ args->operands.v + 1, args->operands.n - 1 };
	/* One that was cut short can only be removed. */
	if (!choice.draft.origin && !(letter == 'f' && access(choice.draft.directory, F_OK) == 0))
		die(ERROR_NO_SUCH_DRAFT, "you have no draft '%s' in %s; see 'gangway draft ls'",
		    choice.draft.name, choice.place.root);
	return choice;
}

static json *draft_json(const struct choice *choice, const struct draft *draft)
{
	json *object = json_object_new_object();

	json_add_text(object, "name", draft->name);
	json_add_text(object, "checkout", text_or_empty(draft->origin));
	json_add_text(object, "path", draft->files);
	json_add_texts(object, "sandboxes", workspaces_users(&choice->place, draft->directory));
	return object;
}

static int ls_main(struct args *args)
{
	const struct choice choice = choose(args, 0, 1, NULL, 0);
	const drafts all = drafts_in(choice.place.root);
	OWNED_JSON json *array = json_object_new_array();
	struct table table = { 0 };

	TABLE_ROW(&table, "NAME", "CHECKOUT", "IN USE BY", "PATH");
	EACH(draft, all) {
		if (choice.draft.name && !streq(draft->name, choice.draft.name))
			continue;
		json_add(array, NULL, draft_json(&choice, draft));
		TABLE_ROW(&table, draft->name, draft->origin,
			  table_joined(workspaces_users(&choice.place, draft->directory)),
			  draft->files);
	}
	if (json_output)
		json_print(json_object_get(array));
	else
		table_print(&table);
	return 0;
}

static bool is_passed_over(const struct choice *choice, const struct change *change)
{
	return change->is_ignored && !change->is_named && !choice->all;
}

static void say_passed_over(const struct choice *choice, draft_changes changes)
{
	size_t count = 0;

	EACH(change, changes)
		count += !change->is_shared && is_passed_over(choice, change);
	if (count)
		text_say("left out %zu file(s) that the checkout's git ignores; --all has them "
			 "too",
			 count);
}

static int diff_main(struct args *args)
{
	const struct choice choice = choose(args, 1, SIZE_MAX, "summary", 's');
	OWNED_FD int lock = draft_lock(&choice.draft);
	const struct sides sides = draft_open(&choice.draft);
	const tips commits = choice.paths.n ? (tips){ 0 } : commits_find(&sides);
	const draft_changes changes = changes_find(&sides, choice.paths, commits_paths(commits));
	OWNED_JSON json *result = draft_json(&choice, &choice.draft);
	json *files = json_add_array(result, "files"),
	     *branches = json_add_array(result, "branches");
	draft_changes shown = { 0 };

	const struct bytes committed =
		commits.n && commits.v[0].other_paths.n && !json_output && !choice.flag
			? tip_patch(&sides, commits.v)
			: (struct bytes){ 0 };

	/* A pager may keep us for long. */
	fd_drop(&lock);
	EACH(change, changes)
		if (!change->is_shared && !is_passed_over(&choice, change))
			*PUSH(memory, shown) = *change;
	if (json_output) {
		EACH(change, shown)
			json_add(files, NULL, review_change_json(change));
		EACH(tip, commits)
			json_add(branches, NULL, review_tip_json(tip));
		json_print(json_object_get(result));
	} else {
		review_list(shown, commits);
		for (size_t i = 0; i < shown.n && !choice.flag; i++)
			review_patch(&sides, &shown.v[i]);
		review_committed(committed);
	}
	fflush(stdout);
	say_passed_over(&choice, changes);
	return 0;
}

static const char *why_held_back(const struct choice *choice, const struct change *change)
{
	if (change->risk == RISK_GIT)
		return "nothing in git's own directories is applied";
	return change->risk == RISK_STARTS && !change->is_named && !choice->all
		       ? "it can run on the host unasked, or leads out; read it, and then name it"
		       : NULL;
}

/* Whether all are over that a commit could hold. */
static bool apply_files(const struct choice *choice, const struct sides *sides,
			draft_changes changes, json *result)
{
	json *applied = json_add_array(result, "applied"),
	     *refused = json_add_array(result, "refused");
	bool is_whole = true;

	for (int deletes = 1; deletes >= 0; deletes--)
		EACH(change, changes) {
			if (change->is_shared || (change->draft.mode == 0) != deletes ||
			    is_passed_over(choice, change))
				continue;

			const char *why =
				why_held_back(choice, change) ?: change_apply(sides, change);
			json *entry =
				json_add(why ? refused : applied, NULL, review_change_json(change));

			is_whole &= !why || (change->risk == RISK_GIT && !change->is_named);
			if (why) {
				json_add_text(entry, "reason", why);
				text_say("not applied: %.300s: %s", change->path, why);
			} else if (!json_output) {
				printf("%-8s %s\n", change_kind(change), printable(change->path));
			}
		}
	return is_whole;
}

/* Whether the checkout now stands where the draft does. */
static bool apply_tip(const struct choice *choice, struct sides *sides, struct tip *tip,
		      bool has_all_files, json *branches)
{
	tip_fetch(sides, tip);

	const char *why = !tip->is_head	   ? ""
			  : !has_all_files ? "not all files were applied"
			  : tip->risky_paths.n && !choice->all
				  ? format("they change %.200s, which can run on the host unasked; "
					   "read them, and add --all",
					   tip->risky_paths.v[0])
				  : tip_follow(sides, tip);
	const char *branch = why ? tip_keep(&choice->draft, tip) : tip->branch;

	json_add_text(json_add(branches, NULL, review_tip_json(tip)), "applied_to", branch);
	if (!json_output)
		printf("%zu commit(s) to the branch %s\n", tip->commits.n, printable(branch));
	if (why && *why) {
		text_say("the checkout's own branch has not moved: %s", why);
		return false;
	}
	if (tip->is_head)
		strings_add(memory, &sides->manifest.commits, tip->commit);
	return true;
}

static int apply_main(struct args *args)
{
	const struct choice choice = choose(args, 1, SIZE_MAX, NULL, 0);
	OWNED_FD int lock = draft_lock(&choice.draft);
	struct sides sides = draft_open(&choice.draft);
	const tips commits = choice.paths.n ? (tips){ 0 } : commits_find(&sides);
	const draft_changes changes = changes_find(&sides, choice.paths, commits_paths(commits));
	OWNED_JSON json *result = draft_json(&choice, &choice.draft);
	const bool has_all_files = apply_files(&choice, &sides, changes, result);
	json *branches = json_add_array(result, "branches");
	bool is_whole = has_all_files;

	changes_settle(&sides, changes);
	if (!choice.paths.n)
		sides.manifest.ignored = (strings){ 0 };
	EACH(change, changes)
		if (!change->is_shared && is_passed_over(&choice, change))
			strings_add(memory, &sides.manifest.ignored, change->path);
	manifest_write(choice.draft.directory, &sides.manifest);
	EACH(tip, commits) {
		is_whole &= apply_tip(&choice, &sides, tip, has_all_files, branches);
		manifest_write(choice.draft.directory, &sides.manifest);
	}
	if (json_output)
		json_print(json_object_get(result));
	fflush(stdout);
	say_passed_over(&choice, changes);
	return !is_whole;
}

static void refuse_to_lose(const struct choice *choice)
{
	const struct sides sides = draft_open(&choice->draft);
	const struct unapplied unapplied = unapplied_in(&sides);

	if (unapplied.files || unapplied.commits)
		die(ERROR_DRAFT_NOT_APPLIED,
		    "the checkout lacks %zu of the draft's files and %zu of its commits; see "
		    "'gangway "
		    "draft diff %s', and add --force to lose them",
		    unapplied.files, unapplied.commits, choice->draft.name);
}

static int rm_main(struct args *args)
{
	const struct choice choice = choose(args, 1, 1, "force", 'f');
	OWNED_FD int lock = draft_lock(&choice.draft);
	const strings users = workspaces_users(&choice.place, choice.draft.directory);
	OWNED_JSON json *removed = draft_json(&choice, &choice.draft);

	if (users.n)
		die(ERROR_DRAFT_IN_USE, "that draft is in use; first run 'gangway stop %s'",
		    strings_join(memory, users, " "));
	if (!choice.flag && choice.draft.origin)
		refuse_to_lose(&choice);
	draft_remove(&choice.draft);
	if (json_output)
		json_print(json_object_get(removed));
	return 0;
}

int draft_main(struct args *args)
{
	args->help =
		"Usage: gangway draft ls [NAME]\n"
		"       gangway draft diff [--summary] [--all] NAME [PATH]...\n"
		"       gangway draft apply [--all] NAME [PATH]...\n"
		"       gangway draft rm [--force] NAME\n"
		"A draft is a sandbox's private copy of a folder; --draft NAME makes one.\n"
		"'diff' shows what it changed, and first what can run on the host. 'apply' brings\n"
		"over those paths, or all files and commits, and exits 1 if it left something.\n"
		"What can run unasked, and files that git ignores, need their name or --all.\n"
		"Each takes --profile P and --json.\n\n"
		"Example:\n"
		"  gangway run --draft tidy python:3.12 make format\n"
		"  gangway draft diff tidy && gangway draft apply tidy && gangway draft rm tidy\n";
	return args_dispatch(args, (const struct command_entry[]){ { "ls", ls_main },
								   { "diff", diff_main },
								   { "apply", apply_main },
								   { "rm", rm_main },
								   { 0 } });
}
