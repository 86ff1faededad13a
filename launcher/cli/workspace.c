/* workspace ls, path, rm and prune. */
#include "launcher/options/workspace.h"

#include "common/directory.h"
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/workspaces.h"
#include "launcher/options/dates.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct prune_options {
	const char *before;
	bool dry_run;
};

/* `prune` is NULL for the other commands. */
static struct workspaces look(struct args *args, size_t operands, struct prune_options *prune)
{
	const char *profile_name = own_profile();

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "profile", 0, &profile_name) &&
		    !(prune && (args_text(args, "before", 0, &prune->before) ||
				args_flag(args, "dry-run", 'n', &prune->dry_run))))
			args_reject(args);
	args_expect(args, operands, operands, "a workspace's ID");
	return workspaces_look(profile_name);
}

static json *workspace_json(const struct workspaces *found, const char *directory)
{
	json *object = json_object_new_object();

	json_add_text(object, "id", workspace_id(directory));
	json_add_text(object, "path", format("%s/workspace", directory));
	json_add_text(object, "home", format("%s/home", directory));
	json_add_texts(object, "sandboxes", workspaces_users(found, directory));
	return object;
}

static strings directories_in(const char *root)
{
	OWNED_FD int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names, directories = { 0 };

	directory_list(memory, fd, &names);
	EACH(name, names)
		if (workspace_id(format("%s/%s", root, *name)))
			strings_add(memory, &directories, format("%s/%s", root, *name));
	return directories;
}

/* Both forms, side by side. */
struct listing {
	json *array;
	struct table table;
};

static struct listing listing_new(void)
{
	struct listing listing = { json_object_new_array() };

	TABLE_ROW(&listing.table, "ID", "SIZE", "LAST USE", "IN USE BY", "PATH");
	return listing;
}

static void listing_add(struct listing *listing, const struct workspaces *found,
			const char *directory, struct workspace_use use)
{
	const strings users = workspaces_users(found, directory);
	json *object = json_add(listing->array, NULL, workspace_json(found, directory));

	json_add_number(object, "size", use.size);
	json_add_bool(object, "size_partial", use.partial);
	json_add_text(object, "last_used",
		      format("%sZ", date_of(memory, users.n ? clock_wall() : use.last_used)));
	TABLE_ROW(&listing->table, workspace_id(directory),
		  format("%s%s", size_text(use.size), use.partial ? " or more" : ""),
		  users.n ? "now" : format("%s ago", duration_text(clock_wall() - use.last_used)),
		  table_joined(users), format("%s/workspace", directory));
}

static void listing_print(struct listing *listing)
{
	if (json_output) {
		json_print(listing->array);
		return;
	}
	table_print(&listing->table);
	json_object_put(listing->array);
}

static int ls_main(struct args *args)
{
	const struct workspaces found = look(args, 0, NULL);
	const strings directories = directories_in(found.root);
	struct listing listing = listing_new();

	EACH(directory, directories)
		listing_add(&listing, &found, *directory, workspace_measure(*directory));
	listing_print(&listing);
	return 0;
}

/* Measuring takes a while, so a sandbox may have got it since the list was made. */
static bool is_in_use_by_now(struct workspaces *found, const char *directory)
{
	struct list_request request = { 0 };
	struct problem problem;

	found->live = (sandbox_infos){ 0 };
	if (!client_list(own_client(), request, &found->live, &problem))
		die_of(&problem);
	return workspaces_users(found, directory).n;
}

static int prune_main(struct args *args)
{
	struct prune_options options = { 0 };
	struct workspaces found = look(args, 0, &options);
	const strings directories = directories_in(found.root);

	if (!options.before)
		args_complain(args, "say how long they must have been unused, as in --before 30d; "
				    "--dry-run shows which would go");

	const char *before = date_option("before", options.before, false);
	struct listing listing = listing_new();
	uint64_t freed = 0;

	EACH(directory, directories) {
		const struct workspace_use use = workspace_measure(*directory);

		if (strcmp(date_of(memory, use.last_used), before) >= 0)
			continue;
		if (use.partial || is_in_use_by_now(&found, *directory)) {
			text_say("keeping '%.200s', %s", workspace_id(*directory),
				 use.partial ? "since not all of it can be read, and it may be "
					       "newer; 'gangway workspace rm' removes it"
					     : "which is in use");
			continue;
		}
		listing_add(&listing, &found, *directory, use);
		freed += use.size;
		if (!options.dry_run)
			workspace_remove(*directory);
	}

	size_t count = json_length(listing.array);

	listing_print(&listing);
	if (!json_output)
		printf("%zu of %zu workspace(s), with %s, %s deleted\n", count, directories.n,
		       size_text(freed), options.dry_run ? "would be" : "were");
	return 0;
}

static const char *existing(const struct workspaces *found, const char *id)
{
	const char *directory = workspace_directory(found->root, id);

	if (!workspace_id(directory))
		die(ERROR_NO_SUCH_WORKSPACE,
		    "you have no workspace '%.200s' in %s; see 'gangway workspace ls'", id,
		    found->root);
	return directory;
}

static int path_main(struct args *args)
{
	struct workspaces found = look(args, 1, NULL);
	const char *directory = existing(&found, args->operands.v[0]);

	if (json_output)
		json_print(workspace_json(&found, directory));
	else
		printf("%s/workspace\n", directory);
	return 0;
}

static int rm_main(struct args *args)
{
	struct workspaces found = look(args, 1, NULL);
	const char *directory = existing(&found, args->operands.v[0]);
	strings users = workspaces_users(&found, directory);

	if (users.n)
		die(ERROR_WORKSPACE_IN_USE, "that workspace is in use; first run 'gangway stop %s'",
		    strings_join(memory, users, " "));

	OWNED_JSON json *removed = workspace_json(&found, directory);

	workspace_remove(directory);
	if (json_output)
		json_print(json_object_get(removed));
	return 0;
}

int workspace_main(struct args *args)
{
	args->help =
		"Usage: gangway workspace ls | path ID | rm ID | prune --before WHEN [--dry-run]\n"
		"                         [--profile P] [--json]\n"
		"A workspace keeps a sandbox's /workspace and home directory; --workspace ID makes "
		"one.\n"
		"'path' prints where its /workspace lies on the host. 'rm' deletes it for good, "
		"and 'prune'\n"
		"those that were last used before WHEN, such as 30d or 2026-01-05.\n";
	return args_dispatch(args, (const struct command_entry[]){ { "ls", ls_main },
								   { "path", path_main },
								   { "rm", rm_main },
								   { "prune", prune_main },
								   { 0 } });
}
