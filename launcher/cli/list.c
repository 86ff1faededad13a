/* ps and stop. */
#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/cli/commands.h"
#include "launcher/metrics/counts.h"
#include "launcher/options/supervision.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/ports/losses.h"
#include "launcher/requests/own_client.h"
#include "launcher/settings/task.h"

#include <stdio.h>
#include <stdlib.h>

/* The last columns are there only if some sandbox has anything in them. */
enum { COLUMN_REACH, COLUMN_DEVICES, COLUMN_ALLOCATION, COLUMN_STATE, RARE_COLUMNS };

static strings state_words(const struct main_state *state)
{
	strings words = { 0 };

	if (state->is_pausing)
		strings_add(memory, &words, "restarting");
	else if (state->health)
		strings_add(memory, &words, health_names[state->health]);
	if (state->restarts)
		strings_add(memory, &words, format("%u restart(s)", state->restarts));
	return words;
}

static strings rare_cell(const struct sandbox_info *info, int column)
{
	const struct spec *spec = &info->spec;

	if (column == COLUMN_STATE)
		return state_words(&info->main_state);
	if (column == COLUMN_ALLOCATION)
		return (strings){ (const char **)&spec->options.allocation,
				  spec->options.allocation != NULL };
	return column == COLUMN_REACH ? sandbox_reach(spec) : spec->options.devices;
}

static void add_row(struct table *table, const char *const *usual, const char *const *rare,
		    const bool *shown)
{
	strings cells = { 0 };

	while (*usual)
		strings_add(memory, &cells, *usual++);
	for (int column = 0; column < RARE_COLUMNS; column++)
		if (shown[column])
			strings_add(memory, &cells, rare[column]);
	strings_add(memory, &cells, NULL);
	table_row(table, cells.v);
}

static void print_sandboxes(sandbox_infos list, bool with_owner)
{
	static const char *const heading[] = { "USER", "NAME", "IMAGE",	      "PROFILE", "AGE",
					       "IDLE", "LEFT", "CREDENTIALS", NULL };
	struct table table = { 0 };
	bool shown[RARE_COLUMNS] = { 0 };

	EACH(info, list)
		for (int column = 0; column < RARE_COLUMNS; column++)
			shown[column] |= rare_cell(info, column).n > 0;
	add_row(&table, heading + !with_owner,
		(const char *[]){ "PORTS AND LINKS", "DEVICES", "ALLOCATION", "STATE" }, shown);
	EACH(info, list) {
		const char *const row[] = { info->owner.name,
					    info->name,
					    info->spec.image,
					    info->spec.profile,
					    duration_text(clock_wall() - info->created),
					    info->running ? "busy" : duration_text(info->idle),
					    duration_text(info->left),
					    table_joined(sandbox_credentials(info)),
					    NULL };
		const char *rare[RARE_COLUMNS];

		for (int column = 0; column < RARE_COLUMNS; column++)
			rare[column] = table_joined(rare_cell(info, column));
		add_row(&table, row + !with_owner, rare, shown);
	}
	table_print(&table);
}

/* What a table has no room for. */
static void warn_of_losses(const struct sandbox_info *info)
{
	const struct losses losses = losses_of(info);
	const strings remarks = losses_remarks(&losses, info->name);

	if (info->lost.n)
		text_say("the proxy has lost the value of %s for '%s', since no held value is "
			 "stored; its owner can give it again with 'gangway exec -e NAME %s true' "
			 "[credential-missing]",
			 strings_join(memory, info->lost, " "), info->name, info->name);
	if (losses.forwarder_is_gone)
		text_say("the ports and links of '%s' are down, since their processes were killed; "
			 "use 'gangway forward', or start it anew",
			 info->name);
	EACH(remark, remarks)
		text_say("%s", *remark);
}

static json *entry_of(const struct sandbox_info *info)
{
	const struct losses losses = losses_of(info);
	json *entry = sandbox_json(info), *lost = json_add_array(entry, "lost_credentials");
	json *connections = json_add_object(entry, "lost_connections");

	EACH(name, info->lost)
		json_add_text(lost, NULL, *name);
	json_add_number(connections, "turned_away", losses.turned_away);
	json_add_number(connections, "refused", losses.refused);
	json_add_number(connections, "cut", losses.cut);
	json_add_text(entry, "health", health_names[info->main_state.health]);
	json_add_number(entry, "restarts", info->main_state.restarts);
	json_add_bool(entry, "ports_down", losses.forwarder_is_gone);
	return entry;
}

int ps_main(struct args *args)
{
	struct list_request request = { 0 };
	sandbox_infos list = { 0 };
	struct problem problem;

	args->help = "Usage: gangway ps [--all-users] [--json]\n"
		     "Lists your sandboxes. Root and auditors can list everyone's.\n";
	while (args_at_option(args))
		if (!args_json(args) && !args_flag(args, "all-users", 0, &request.all_users))
			args_reject(args);
	args_expect(args, 0, 0, "");
	if (!client_list(own_client(), request, &list, &problem))
		die_of(&problem);
	if (!json_output) {
		print_sandboxes(list, request.all_users);
		fflush(stdout);
		EACH(info, list)
			warn_of_losses(info);
		return 0;
	}

	json *array = json_object_new_array();

	EACH(info, list)
		json_add(array, NULL, entry_of(info));
	json_print(array);
	return 0;
}

/* For root. Empty for anyone else, who must not learn of other users' sandboxes. */
static sandbox_infos everyones(void)
{
	struct list_request request = { 0 };
	sandbox_infos list = { 0 };

	request.all_users = true;
	return geteuid() == 0 && client_list(own_client(), request, &list, &(struct problem){ 0 })
		       ? list
		       : (sandbox_infos){ 0 };
}

/* The account may just have been deleted. The broker then still knows the name. */
uint32_t owner_uid(const char *user)
{
	struct caller owner;

	if (text_made_of(user, DIGITS) && strtoull(user, NULL, 10) < UINT32_MAX)
		return (uint32_t)strtoul(user, NULL, 10);
	if (account_look_up(user, &owner))
		return owner.uid;

	const sandbox_infos live = everyones();

	EACH(info, live)
		if (streq(info->owner.name, user))
			return info->owner.uid;

	OWNED_JSON json *counts =
		client_status(own_client(), &(struct broker_status){ 0 }, &(struct problem){ 0 })
			? counts_read()
			: NULL;
	json *seen =
		json_member(json_member(counts, "users", json_type_object), user, json_type_object);

	if (!seen || !*user)
		die(ERROR_NO_ACCOUNT,
		    "there is no user '%.64s', and no sandbox of one; give a name or a uid", user);
	return (uint32_t)json_member_number(seen, "uid");
}

/* Root has no sandboxes, and names are per user, so a bare name would stop nothing. */
static void refuse_others_names(strings names)
{
	const sandbox_infos live = everyones();
	strings commands = { 0 };

	EACH(name, names)
		EACH(info, live)
			if (streq(info->name, *name) ||
			    (strlen(*name) >= SHORT_ID_LENGTH && text_after(info->id, *name)))
				strings_add(memory, &commands,
					    format("'%s' is %s's: run 'gangway stop --owner %s'",
						   info->name, info->owner.name,
						   shell_words(memory,
							       (strings){ (const char *[]){
										  info->owner.name,
										  info->name },
									  2 })));
	if (commands.n)
		die(ERROR_NO_SUCH_SANDBOX, "nothing was stopped, since names are per user; %s",
		    strings_join(memory, commands, "; "));
}

/* A script that stops what may be gone must not end a task by chance, so it is only named. */
static void point_at_tasks(strings names, sandbox_infos stopped)
{
	strings hints = { 0 };

	EACH(name, names) {
		bool was_stopped = false;
		struct problem problem;
		struct view view;

		EACH(info, stopped)
			was_stopped |= streq(info->name, *name) || text_after(info->id, *name);
		for (int gateway = 0; gateway < 2 && !was_stopped; gateway++)
			if (client_view(own_client(), task_name(*name, gateway), &view, &problem) &&
			    view.has_sandbox)
				strings_add(memory, &hints,
					    format("'%.128s' is a task, and was not stopped; for "
						   "its sandbox, run 'gangway stop %s'",
						   *name, view.sandbox.name));
	}
	if (hints.n)
		die(ERROR_NO_SUCH_SANDBOX, "%s", strings_join(memory, hints, "; "));
}

int stop_main(struct args *args)
{
	struct stop_request stop = { getuid() };
	sandbox_infos stopped = { 0 };
	const char *owner = NULL, *grace = NULL;
	struct problem problem = { 0 };
	strings names = { 0 };
	bool ok = true;

	args->help = "Usage: gangway stop [--grace TIME] [--owner USER] [--json] NAME... | --all\n"
		     "Ends and removes sandboxes, and prints their names. One that is already gone "
		     "is fine.\n"
		     "With --grace, their processes first get TERM, and up to that long to end.\n"
		     "--owner is for root.\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args) && !args_flag(args, "all", 'a', &stop.all) &&
		    !args_text(args, "owner", 0, &owner) && !args_text(args, "grace", 0, &grace))
			args_reject(args);
	args_expect(args, !stop.all, stop.all ? 0 : SIZE_MAX, "a sandbox's name, or --all");
	if (grace && (stop.grace = args_limit(LIMIT_TIMEOUT, grace, "--grace")) > DAY)
		args_complain(args, "--grace is at most a day");
	if (owner)
		stop.owner = owner_uid(owner);
	else
		refuse_others_names(args->operands);
	if (stop.all)
		ok = sandboxes_stop(stop, &stopped, &problem);
	/* One that fails does not spare the rest. */
	EACH(name, args->operands) {
		stop.sandbox = *name;
		ok &= sandboxes_stop(stop, &stopped, &problem);
	}
	EACH(info, stopped) {
		strings_add(memory, &names, info->name);
		if (!json_output)
			puts(printable(info->name));
	}
	if (!ok)
		die_of(&problem);
	if (!owner)
		point_at_tasks(args->operands, stopped);
	if (json_output) {
		json *result = json_object_new_object();

		json_add_texts(result, "stopped", names);
		json_print(result);
	}
	return 0;
}
