/* What a container uses, and its processes. */
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/requests/builtins.h"

#include <poll.h>
#include <signal.h>

/* Each look is a command on record. */
#define STATS_PAUSE (2 * SECOND)
#define NANOSECONDS_PER_MS 1000000

static void add_cpu(json *object, const char *key, uint64_t used, int64_t when)
{
	const uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	json *cpu = json_add_object(object, key);

	json_add_number(json_add_object(cpu, "cpu_usage"), "total_usage",
			used * NANOSECONDS_PER_MS);
	json_add_number(cpu, "system_cpu_usage", (uint64_t)when * cpus * NANOSECONDS_PER_MS);
	json_add_number(cpu, "online_cpus", cpus);
}

/*
 * Clients work the rate out from two readings. The guest gives the rate, so the earlier is a second
 * back.
 */
static json *stats_object(const struct container *container, const struct sandbox_stats *stats)
{
	const int64_t now = clock_now(), today = clock_wall();
	const uint64_t used = stats->cpu_time > stats->cpus ? stats->cpu_time : stats->cpus;
	json *object = json_object_new_object(),
	     *in_memory = json_add_object(object, "memory_stats"),
	     *pids = json_add_object(object, "pids_stats");

	json_add_text(object, "id", container->id);
	json_add_text(object, "name", format("/%s", container->info.name));
	json_add_text(object, "read", docker_time(today));
	json_add_text(object, "preread", docker_time(today - SECOND));
	add_cpu(object, "cpu_stats", used, now);
	add_cpu(object, "precpu_stats", used - stats->cpus, now - SECOND);
	json_add_number(in_memory, "usage", stats->memory);
	json_add_number(in_memory, "max_usage", stats->peak_memory);
	json_add_number(in_memory, "limit", container->info.spec.limits[LIMIT_MEMORY]);
	json_add_object(in_memory, "stats");
	json_add_number(pids, "current", stats->pids);
	json_add_number(pids, "limit", container->info.spec.limits[LIMIT_PIDS]);
	json_add_object(object, "blkio_stats");
	json_add_object(object, "networks");
	return object;
}

/* False, with all at 0, if it has ended. */
static bool look_at(const struct container *container, struct sandbox_stats *stats)
{
	struct problem problem;

	*stats = (struct sandbox_stats){ 0 };
	if (!container_is_live(container) || container_is_cleaner(container))
		return false;
	if (sandbox_stats(container->info.id, stats, &problem))
		return true;
	if (!sandbox_has_gone(&problem))
		die_of(&problem);
	return false;
}

void api_stats(const struct api_call *call)
{
	const struct container *container = api_container_named(call->name);
	struct sandbox_stats stats;
	bool runs = look_at(container, &stats);

	if (*call_text(call, "stream") && !call_flag(call, "stream"))
		answer_json(MHD_HTTP_OK, stats_object(container, &stats));
	answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, JSON_TYPE, .signal = SIGTERM });
	do {
		const struct arena lasting = launcher_set_memory_aside();
		OWNED_JSON json *object = stats_object(container, &stats);

		answer_add_json(object);
		runs = runs && poll(NULL, 0, STATS_PAUSE) == 0 && look_at(container, &stats);
		launcher_restore_memory(lasting);
	} while (runs);
}

void api_top(const struct api_call *call)
{
	const struct container *container = api_container_briefly(call->name);
	const char *titles[] = { TOP_TITLES };
	json *object = json_object_new_object(), *processes = json_add_array(object, "Processes");
	builtin_rows rows = { 0 };

	if (*call_text(call, "ps_args") && !streq(call_text(call, "ps_args"), "-ef"))
		docker_refuse("ps_args", "the columns are fixed; run ps with exec");
	api_need_running(container);
	if (!container_is_cleaner(container) && !container_processes(container->id, &rows))
		api_need_running(&(struct container){ container->id, CONTAINER_EXITED });
	json_add_texts(object, "Titles", (strings){ titles, ARRAY_LEN(titles) });
	EACH(row, rows)
		json_add_texts(processes, NULL, *row);
	answer_json(MHD_HTTP_OK, object);
}
