/* stats. */
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/output/table.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/own_client.h"

#include <inttypes.h>

static json *stats_json(const struct sandbox_info *info, const struct sandbox_stats *stats)
{
	json *object = json_object_new_object();

	json_add_text(object, "name", info->name);
	json_add_text(object, "id", info->id);
	json_add_thousandths(object, "cpus", stats->cpus);
	json_add_thousandths(object, "cpu_time", stats->cpu_time);
	json_add_number(object, "memory", stats->memory);
	json_add_number(object, "peak_memory", stats->peak_memory);
	json_add_number(object, "pids", stats->pids);

	json *limits = json_add_object(object, "limits"), *list = json_add_array(object, "tmpfs");

	json_add_thousandths(limits, "cpus", info->spec.limits[LIMIT_CPUS]);
	json_add_number(limits, "memory", info->spec.limits[LIMIT_MEMORY]);
	json_add_number(limits, "pids", info->spec.limits[LIMIT_PIDS]);
	EACH(tmpfs, stats->tmpfs) {
		json *entry = json_add_object(list, NULL);

		json_add_text(entry, "path", tmpfs->path);
		json_add_number(entry, "used", tmpfs->used);
		json_add_number(entry, "size", tmpfs->size);
	}
	return object;
}

static void add_row(struct table *table, const struct sandbox_info *info,
		    const struct sandbox_stats *stats)
{
	const uint64_t *limits = info->spec.limits;
	strings in_use = { 0 };

	EACH(tmpfs, stats->tmpfs)
		if (tmpfs->used)
			strings_add(memory, &in_use,
				    format("%s %s/%s", tmpfs->path, size_text(tmpfs->used),
					   size_text(tmpfs->size)));
	TABLE_ROW(table, info->name,
		  format("%.2f/%s", (double)stats->cpus / 1000,
			 limit_format(memory, LIMIT_CPUS, limits[LIMIT_CPUS])),
		  duration_text((int64_t)stats->cpu_time),
		  format("%s/%s", size_text(stats->memory), size_text(limits[LIMIT_MEMORY])),
		  size_text(stats->peak_memory),
		  format("%" PRIu64 "/%" PRIu64, stats->pids, limits[LIMIT_PIDS]),
		  table_joined(in_use));
}

static sandbox_infos chosen(strings names)
{
	struct list_request request = { 0 };
	sandbox_infos list = { 0 };
	struct problem problem;
	struct view view;

	if (!names.n && !client_list(own_client(), request, &list, &problem))
		die_of(&problem);
	EACH(name, names) {
		if (!client_view(own_client(), *name, &view, &problem))
			die_of(&problem);
		if (!view.has_sandbox)
			die(ERROR_NO_SUCH_SANDBOX, "you have no sandbox '%.128s'; see 'gangway ps'",
			    *name);
		*PUSH(memory, list) = view.sandbox;
	}
	return list;
}

int stats_main(struct args *args)
{
	struct table table = { 0 };
	int status = 0;

	args->help = "Usage: gangway stats [--json] [NAME...]\n"
		     "Shows what your sandboxes use, beside their limits. Files in a tmpfs count "
		     "as memory.\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args))
			args_reject(args);

	const sandbox_infos list = chosen(args->operands);
	json *array = json_object_new_array();

	TABLE_ROW(&table, "NAME", "CPUS", "CPU TIME", "MEMORY", "PEAK", "PROCESSES", "TMPFS");
	EACH(info, list) {
		struct sandbox_stats stats;
		struct problem problem;

		if (sandbox_stats(info->id, &stats, &problem)) {
			json_add(array, NULL, stats_json(info, &stats));
			add_row(&table, info, &stats);
		} else if (args->operands.n || problem.code != ERROR_NO_SUCH_SANDBOX) {
			text_say("%s: %s", info->name, problem_text(&problem));
			status = STATUS_REFUSED;
		}
	}
	if (json_output)
		json_print(array);
	else
		table_print(&table);
	return status;
}
