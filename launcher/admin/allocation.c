/* allocation begin, end and ls. */
#include "launcher/admin/allocation_files.h"
#include "launcher/admin/eviction.h"
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/options/dates.h"
#include "launcher/options/devices.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/slurm.h"

#include <poll.h>
#include <stdlib.h>

#define WATCHERS_TIMEOUT (5 * SECOND)
#define WATCHERS_PAUSE 10

/* The refusal is the broker's, so that it is on record. */
static void need_root(const char *action, const char *id)
{
	struct problem problem;

	if (geteuid() == 0)
		return;
	if (!client_allocate(own_client(),
			     (struct allocation_change){ action, .allocation.id = id }, &problem) &&
	    problem.code == ERROR_NOT_PERMITTED)
		die_of(&problem);
	die(ERROR_NOT_PERMITTED, "only root can begin and end allocations; ask the administrator");
}

static void check_id(const struct args *args, const char *id)
{
	args_expect(args, 0, 0, "");
	if (!id)
		args_complain(args, "give --id");
	if (!allocation_id_valid(id))
		die(ERROR_BAD_NAME,
		    "'%.200s' cannot name an allocation; use up to 64 letters, digits, '_', '.' "
		    "and '-', with a letter or digit first",
		    id);
}

/* False if no broker answers, or `all` is not for this caller. */
static bool list_sandboxes(bool all, sandbox_infos *list)
{
	struct list_request request = { 0 };

	request.all_users = all;
	return client_list(own_client(), request, list, &(struct problem){ 0 });
}

/* Asking may be what starts it, and it must not find news that we are about to send. */
static bool broker_is_up(void)
{
	return list_sandboxes(false, &(sandbox_infos){ 0 });
}

static int begin_main(struct args *args)
{
	struct allocation allocation = { .began = clock_wall() };
	const char *owner = NULL, *size = NULL;
	strings devices = { 0 };
	struct caller account;

	while (args_at_option(args))
		if (!args_text(args, "id", 0, &allocation.id) &&
		    !args_text(args, "owner", 0, &owner) &&
		    !args_text(args, "cpuset", 0, &allocation.cpuset) &&
		    !args_text(args, "memory", 0, &size) && !args_list(args, "device", 0, &devices))
			args_reject(args);
	check_id(args, allocation.id);
	if (!owner || !allocation.cpuset || !size)
		args_complain(args, !owner  ? "give --owner"
				    : !size ? "give --memory"
					    : "give --cpuset");
	if (!cpuset_count(allocation.cpuset) || strlen(allocation.cpuset) > 4 * KIB)
		args_complain(args,
			      "--cpuset needs the kernel's numbers of processors, such as 0-3,8");
	if ((allocation.memory = args_limit(LIMIT_MEMORY, size, "--memory")) < LEAST_MEMORY)
		args_complain(
			args,
			"no sandbox can start in that --memory; give at least 6m, with its unit");
	EACH(name, devices)
		strings_add_once(memory, &allocation.devices, devices_name(*name));
	need_root("begin", allocation.id);
	allocation.owner = owner_uid(owner);
	allocation.owner_name = account_look_up(owner, &account) ? account.name : owner;

	int directory = allocation_files_open(true);
	bool is_up = broker_is_up();
	struct news news;

	if (allocation_files_add(directory, &allocation, &news))
		allocation_files_tell(directory, &news, is_up);
	return 0;
}

static bool any_is_ready(const struct allocation *allocation)
{
	sandbox_infos live = { 0 };

	list_sandboxes(true, &live);
	EACH(sandbox, live)
		if (allocation_has_sandbox(allocation, sandbox))
			return true;
	return false;
}

/*
 * A stop returns once the container has gone, and that is on record. It also ends one that is
 * starting.
 */
static void await_ends(const struct allocation *allocation, strings ids)
{
	/* Their watchers come first, so that the records have the real cause. */
	for (int64_t deadline = clock_after(WATCHERS_TIMEOUT);
	     ids.n && any_is_ready(allocation) && clock_now() < deadline;)
		poll(NULL, 0, WATCHERS_PAUSE);
	EACH(id, ids)
		if (!sandboxes_stop((struct stop_request){ allocation->owner, *id },
				    &(sandbox_infos){ 0 }, &(struct problem){ 0 }))
			return;
}

static void end_it(int directory, const struct allocation *allocation, struct eviction *eviction)
{
	bool is_up = broker_is_up();
	const struct news news = allocation_files_note(directory, "end", allocation);

	allocation_files_remove(directory, allocation);
	eviction_look(eviction);
	allocation_files_tell(directory, &news, is_up);
	if (is_up)
		await_ends(allocation, eviction->sandboxes);
}

static int end_main(struct args *args)
{
	struct eviction eviction = { 0 };
	struct allocation allocation;

	while (args_at_option(args))
		if (!args_text(args, "id", 0, &eviction.allocation))
			args_reject(args);
	check_id(args, eviction.allocation);
	need_root("end", eviction.allocation);

	int directory = allocation_files_open(false);

	if (directory >= 0 && allocation_read(memory, directory, eviction.allocation, &allocation))
		end_it(directory, &allocation, &eviction);
	/* Also for one that is not there, so that an end which was interrupted can be repeated. */
	if (!eviction_complete(&eviction))
		die(ERROR_STILL_RUNNING,
		    "a sandbox of allocation '%s' was killed, and has not died; look for a process "
		    "that is stuck in the kernel before its devices are used again",
		    eviction.allocation);
	return 0;
}

static void add_use(json *array, struct table *table, const struct allocation *allocation,
		    sandbox_infos live)
{
	json *entry = json_add_object(array, NULL);
	struct usage used = { 0 };

	EACH(sandbox, live) {
		if (!allocation_has_sandbox(allocation, sandbox))
			continue;
		used.sandboxes++;
		used.memory += sandbox->spec.limits[LIMIT_MEMORY];
	}
	json_add_text(entry, "id", allocation->id);
	allocation_add_json(entry, allocation);
	json_object_object_del(entry, "allocation");
	json_add_text(entry, "began", date_of(memory, allocation->began));
	json_add_number(entry, "sandboxes", used.sandboxes);
	json_add_number(entry, "memory_used", used.memory);
	TABLE_ROW(table, allocation->id, allocation->owner_name,
		  duration_text(clock_wall() - allocation->began), allocation->cpuset,
		  limit_format(memory, LIMIT_MEMORY, allocation->memory),
		  limit_format(memory, LIMIT_MEMORY, used.memory),
		  format("%ju", (uintmax_t)used.sandboxes), table_joined(allocation->devices));
}

static int by_number(const void *a, const void *b)
{
	return strverscmp(((const struct allocation *)a)->id, ((const struct allocation *)b)->id);
}

static int ls_main(struct args *args)
{
	OWNED_JSON json *array = json_object_new_array();
	struct table table = { 0 };
	sandbox_infos live = { 0 };
	allocations all = { 0 };
	struct problem problem;

	while (args_at_option(args))
		if (!args_json(args))
			args_reject(args);
	args_expect(args, 0, 0, "");
	if (!client_allocations(own_client(), &all, &problem))
		die_of(&problem);
	if (!list_sandboxes(true, &live))
		list_sandboxes(false, &live);
	if (all.n)
		qsort(all.v, all.n, sizeof *all.v, by_number);
	TABLE_ROW(&table, "ID", "OWNER", "AGE", "PROCESSORS", "MEMORY", "OF THAT IN USE",
		  "SANDBOXES", "DEVICES");
	EACH(allocation, all)
		add_use(array, &table, allocation, live);
	if (json_output)
		json_print(json_object_get(array));
	else
		table_print(&table);
	return 0;
}

int allocation_main(struct args *args)
{
	args->help =
		"Usage: gangway allocation COMMAND\n"
		"What a job holds on this machine. Its sandboxes together stay within that.\n\n"
		"  ls [--json]    yours; for root and auditors, everyone's\n"
		"  begin --id ID --owner USER --cpuset LIST --memory SIZE [--device NAME]...\n"
		"  end --id ID    returns once all of its sandboxes have stopped\n\n"
		"begin and end are for root, and work while the broker is down.\n";
	return args_dispatch(args, (const struct command_entry[]){ { "begin", begin_main },
								   { "end", end_main },
								   { "ls", ls_main },
								   { 0 } });
}
