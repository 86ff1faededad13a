/* ps and stop. */
#include "launcher/client.h"
#include "launcher/commands/commands.h"
#include "launcher/describe.h"
#include "launcher/launcher.h"
#include "launcher/table.h"

#include <stdio.h>
#include <stdlib.h>

static void print_sandboxes(sandbox_infos list, bool with_owner)
{
	struct table table = { 0 };
	const char *const heading[] = { "USER", "NAME", "IMAGE",       "PROFILE", "AGE",
					"IDLE", "LEFT", "CREDENTIALS", NULL };

	table_row(&table, heading + !with_owner);
	EACH(info, list) {
		const char *const row[] = { info->owner.name,
					    info->name,
					    info->spec.image,
					    info->spec.profile,
					    duration_text(wall_clock() - info->created),
					    info->running ? "busy" : duration_text(info->idle),
					    duration_text(info->left),
					    joined_or_dash(sandbox_credentials(info)),
					    NULL };

		table_row(&table, row + !with_owner);
	}
	table_print(&table);
}

int ps_main(struct args *args)
{
	struct request request = request_new(OP_LIST);
	sandbox_infos list = { 0 };
	struct problem problem;

	args->help = "Usage: gangway ps [--all-users] [--json]\n"
		     "Lists your sandboxes. Root and auditors can list everyone's.\n";
	while (at_option(args))
		if (!json_option(args) && !flag(args, "all-users", 0, &request.all))
			bad_option(args);
	expect_operands(args, 0, 0, "");
	if (!broker_sandboxes(&request, &list, &problem))
		die_of(&problem);
	if (!json_output) {
		print_sandboxes(list, request.all);
		return 0;
	}

	json *array = json_object_new_array();

	EACH(info, list)
		json_add(array, NULL, sandbox_json(info));
	print_json(array);
	return 0;
}

/* A number need have no account: it may just have been deleted. */
static uint32_t uid_of(const char *user)
{
	struct caller owner;

	if (made_of(user, DIGITS) && strtoull(user, NULL, 10) < UINT32_MAX)
		return (uint32_t)strtoul(user, NULL, 10);
	if (!account_look_up(user, &owner))
		die("no-account", "there is no user '%.64s'; give a name or a uid", user);
	return owner.uid;
}

int stop_main(struct args *args)
{
	struct request request = request_new(OP_STOP);
	sandbox_infos stopped = { 0 };
	const char *owner = NULL;
	struct problem problem = { 0 };
	strings names = { 0 };
	bool ok = true;

	args->help = "Usage: gangway stop NAME... | --all [--owner USER] [--json]\n"
		     "Ends and removes sandboxes, and prints their names. One that is already gone "
		     "is fine.\n"
		     "--owner is for root.\n";
	args->anywhere = true;
	while (at_option(args))
		if (!json_option(args) && !flag(args, "all", 'a', &request.all) &&
		    !text_option(args, "owner", 0, &owner))
			bad_option(args);
	expect_operands(args, !request.all, request.all ? 0 : SIZE_MAX,
			"a sandbox's name, or --all");
	if (owner)
		request.owner = uid_of(owner);
	if (request.all)
		ok = broker_sandboxes(&request, &stopped, &problem);
	/* One that fails does not spare the rest. */
	EACH(name, args->operands) {
		request.name = *name;
		ok &= broker_sandboxes(&request, &stopped, &problem);
	}
	EACH(info, stopped) {
		strings_add(memory, &names, info->name);
		if (!json_output)
			puts(printable(info->name));
	}
	if (!ok)
		die_of(&problem);
	if (json_output) {
		json *result = json_object_new_object();

		json_add_texts(result, "stopped", names);
		print_json(result);
	}
	return 0;
}
