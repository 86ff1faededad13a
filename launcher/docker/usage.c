/* docker stats, top and port. */
#include "launcher/docker/docker.h"
#include "launcher/output/table.h"
#include "launcher/requests/builtins.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* Each look at a sandbox is a command on record. */
#define STATS_PAUSE (2 * SECOND)

static const char *binary_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= KIB && unit + 1 < ARRAY_LEN(units); unit++)
		size /= KIB;
	return format("%.4g%s", size, units[unit]);
}

/* False if it has gone. */
static bool add_stats(struct listing *listing, const struct container *container,
		      const char *asked_as, bool whole_ids)
{
	const struct sandbox_info *info = &container->info;
	OWNED_JSON json *object = json_object_new_object();
	uint64_t limit = info->spec.limits[LIMIT_MEMORY];
	const char *id = whole_ids ? container->id : format("%.12s", container->id);
	struct sandbox_stats stats;
	struct problem problem;

	if (!container_is_live(container))
		return false;
	if (!sandbox_stats(info->id, &stats, &problem)) {
		if (!sandbox_has_gone(&problem))
			die_of(&problem);
		return false;
	}
	json_add_text(object, "BlockIO", "--");
	json_add_text(object, "CPUPerc", format("%.2f%%", (double)stats.cpus / 10));
	json_add_text(object, "Container", asked_as ? asked_as : id);
	json_add_text(object, "ID", id);
	json_add_text(object, "MemPerc",
		      format("%.2f%%", 100 * (double)stats.memory / (double)limit));
	json_add_text(object, "MemUsage",
		      format("%s / %s", binary_size(stats.memory), binary_size(limit)));
	json_add_text(object, "Name", info->name);
	json_add_text(object, "NetIO", "--");
	json_add_text(object, "PIDs", format("%" PRIu64, stats.pids));
	listing_add(listing, object);
	return true;
}

static int show_stats(const char *template, strings names, bool whole_ids)
{
	static const char *const headings[] = {
		"ID",	     "CONTAINER ID", "Container", "CONTAINER", "Name",
		"NAME",	     "CPUPerc",	     "CPU %",	  "MemUsage",  "MEM USAGE / LIMIT",
		"MemPerc",   "MEM %",	     "NetIO",	  "NET I/O",   "BlockIO",
		"BLOCK I/O", "PIDs",	     "PIDS",	  NULL
	};
	const containers all = own_containers();
	struct listing listing = listing_begin(template,
					       "{{.ID}}\t{{.Name}}\t{{.CPUPerc}}\t{{.MemUsage}}\t{{"
					       ".MemPerc}}\t{{.NetIO}}\t{{.BlockIO}}\t{{.PIDs}}",
					       headings);

	EACH(container, all)
		if (!names.n)
			add_stats(&listing, container, NULL, whole_ids);
	EACH(name, names)
		if (!container_named(all, *name) ||
		    !add_stats(&listing, container_named(all, *name), *name, whole_ids))
			return container_missing(*name);
	listing_end(&listing);
	return 0;
}

int docker_stats(struct args *args)
{
	bool once = false, whole_ids = false, all_are_shown;
	const char *template = "table";
	int status = 0;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "no-stream", 0, &once) &&
		    !args_flag(args, "no-trunc", 0, &whole_ids) &&
		    !args_flag(args, "all", 'a', &all_are_shown) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	do {
		const struct arena lasting = launcher_set_memory_aside();

		if (!once && isatty(STDOUT_FILENO))
			fputs("\033[2J\033[H", stdout); /* it waits in the buffer for the table */
		status = show_stats(template, args->operands, whole_ids);
		launcher_restore_memory(lasting);
	} while (!once && !status && fflush(stdout) == 0 && poll(NULL, 0, STATS_PAUSE) == 0);
	return status;
}

bool container_processes(const char *name, builtin_rows *processes)
{
	struct outcome outcome;
	char *answer;

	if (!builtin_run(container_id(name), WORDS(BUILTIN_TOP), &answer, &outcome)) {
		if (outcome.problem.code != ERROR_NO_SUCH_SANDBOX)
			die_of(&outcome.problem);
		return false;
	}

	const builtin_rows rows = builtin_split(answer, "\t", 6);

	*processes = (builtin_rows){ 0 };
	EACH(row, rows) {
		const uint64_t seconds = strtoull(row->v[3], NULL, 10) / SECOND;

		/* Docker carries ports outside the container. */
		if (text_after(row->v[5], GUEST_PROGRAM " tunnel-"))
			continue;
		row->v[3] = size_text(strtoull(row->v[4], NULL, 10));
		row->v[4] = format("%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600,
				   seconds / 60 % 60, seconds % 60);
		*PUSH(memory, *processes) = *row;
	}
	return true;
}

int docker_top(struct args *args)
{
	struct table table = { 0 };
	builtin_rows rows;

	if (args_at_option(args))
		docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "a container");
	if (args->operands.n > 1)
		docker_refuse("top with options for ps",
			      "the columns are fixed; run ps with 'exec'");
	if (!container_processes(args->operands.v[0], &rows))
		return container_missing(args->operands.v[0]);
	TABLE_ROW(&table, TOP_TITLES);
	EACH(row, rows)
		TABLE_ROW(&table, row->v[0], row->v[1], row->v[2], row->v[3], row->v[4], row->v[5]);
	table_print(&table);
	return 0;
}

int docker_port(struct args *args)
{
	args->anywhere = true;
	if (args_at_option(args))
		docker_reject(args);
	args_expect(args, 1, 2, "a container, and perhaps a port");

	const char *name = args->operands.v[0],
		   *wanted = args->operands.n > 1 ? args->operands.v[1] : NULL;
	const struct container *container = container_named(own_containers(), name);
	bool found = false;

	if (!container)
		return container_missing(name);

	const routes all =
		container_is_live(container) ? container->info.spec.options.ports : (routes){ 0 };

	EACH(route, all) {
		const char *port = format("%u/tcp", route->port);

		if (wanted && !streq(wanted, port) && port_number(wanted) != route->port)
			continue;
		puts(printable(wanted ? route_address(route)
				      : format("%s -> %s", port, route_address(route))));
		found = true;
	}
	if (wanted && !found)
		die(ERROR_BAD_USAGE,
		    "Error: No public port '%.16s' published for %.128s; see 'gangway forward'",
		    wanted, name);
	return 0;
}
