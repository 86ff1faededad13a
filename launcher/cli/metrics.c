/* metrics: the broker's state in Prometheus's text format. gangway(1) lists the series. */
#include "common/directory.h"
#include "ipc/counts.h"
#include "launcher/base/launcher.h"
#include "launcher/base/room.h"
#include "launcher/cli/commands.h"
#include "launcher/metrics/counts.h"
#include "launcher/metrics/real_use.h"
#include "launcher/output/file.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/spares.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define MICROSECONDS 1e6

enum { SANDBOXES, CPUS, MEMORY, QUOTA_PARTS };

struct user {
	const struct caller *owner;
	double granted[QUOTA_PARTS], commands, memory, processes;
};
typedef LIST(struct user) users;

static const char *const quota_units[QUOTA_PARTS] = { "sandboxes", "cpus", "memory_bytes" };

static FILE *out;
static const char *family;

static void begin(const char *name, const char *type, const char *help)
{
	family = name;
	fprintf(out, "# HELP gangway_%s %s\n# TYPE gangway_%s %s\n", name, help, name, type);
}

/* Names come from a directory and hosts from a sandbox, so neither may end its quotes. */
static const char *label(const char *name, const char *value)
{
	const char *text = printable(value);
	char *escaped = arena_alloc(memory, 2 * strlen(text)), *to = escaped;

	for (; *text; *to++ = *text++)
		if (*text == '"' || *text == '\\')
			*to++ = '\\';
	return format("%s=\"%s\"", name, escaped);
}

static void sample(const char *labels, double value)
{
	fprintf(out, *labels ? "gangway_%s{%s} %.15g\n" : "gangway_%s%s %.15g\n", family, labels,
		value);
}

static void gauge(const char *name, const char *help, double value)
{
	begin(name, "gauge", help);
	sample("", value);
}

static double quota_part(const struct usage *usage, int part)
{
	return part == SANDBOXES ? (double)usage->sandboxes
	       : part == CPUS	 ? (double)usage->cpus / 1000
				 : (double)usage->memory;
}

static double share_of(const struct sandbox_info *sandbox, int part)
{
	const uint64_t *limits = sandbox->spec.limits;

	return quota_part(&(struct usage){ 1, limits[LIMIT_CPUS], limits[LIMIT_MEMORY] }, part);
}

static users sum_by_user(measured_sandboxes all)
{
	users found = { 0 };

	EACH(sandbox, all) {
		struct user *user = NULL;

		EACH(other, found)
			if (streq(other->owner->name, sandbox->info.owner.name))
				user = other;
		if (!user)
			(user = PUSH(memory, found))->owner = &sandbox->info.owner;
		for (int part = 0; part < QUOTA_PARTS; part++)
			user->granted[part] += share_of(&sandbox->info, part);
		user->commands += sandbox->info.running;
		user->memory += (double)sandbox->use[USE_MEMORY];
		user->processes += (double)sandbox->use[USE_PROCESSES];
	}
	return found;
}

static void print_quotas(users all, sandbox_infos spares, const struct policy *policy)
{
	for (int part = 0; part < QUOTA_PARTS; part++) {
		double sum = 0;

		EACH(spare, spares)
			sum += share_of(spare, part);
		begin(format("quota_used_%s", quota_units[part]), "gauge",
		      "What a user's live sandboxes count for in the quota.");
		EACH(user, all) {
			sample(label("user", user->owner->name), user->granted[part]);
			sum += user->granted[part];
		}
		begin(format("quota_limit_%s", quota_units[part]), "gauge",
		      "The quota of a user who has a sandbox; absent where there is none.");
		EACH(user, all) {
			const struct grant *grant = policy_grant(policy, user->owner);

			if (grant && quota_part(&grant->quota, part) > 0)
				sample(label("user", user->owner->name),
				       quota_part(&grant->quota, part));
		}
		gauge(format("host_quota_used_%s", quota_units[part]),
		      "What all live sandboxes and spares count for in the host's quota.", sum);
		if (quota_part(&policy->host, part) > 0)
			gauge(format("host_quota_limit_%s", quota_units[part]), "The host's quota.",
			      quota_part(&policy->host, part));
	}
}

static void print_numbers(sandbox_infos all)
{
	OWNED_JSON json *counts = json_object_new_object();

	EACH(sandbox, all) {
		const char *labels = format("%s,%s,%s", label("user", sandbox->owner.name),
					    label("profile", sandbox->spec.profile),
					    label("network", network_names[sandbox->spec.network]));

		json_add_number(counts, labels, (uint64_t)json_member_number(counts, labels) + 1);
	}
	json_object_object_foreach(counts, labels, count)
		sample(labels, json_object_get_double(count));
}

static void print_sandboxes(measured_sandboxes all, sandbox_infos spares)
{
	sandbox_infos live = { 0 };

	EACH(sandbox, all)
		*PUSH(memory, live) = sandbox->info;
	begin("sandboxes", "gauge", "Live sandboxes.");
	print_numbers(live);
	begin("spares", "gauge", "Sandboxes that are ready to be taken.");
	print_numbers(spares);
}

static void print_real_use(measured_sandboxes all, users by_user)
{
	double unmeasured = 0;

	begin("commands_running", "gauge", "Commands that a user is waiting for.");
	EACH(user, by_user)
		sample(label("user", user->owner->name), user->commands);
	begin("memory_bytes", "gauge",
	      "The memory that a user's sandboxes really use, with their tmpfs and page cache.");
	EACH(user, by_user)
		sample(label("user", user->owner->name), user->memory);
	begin("processes", "gauge", "The processes and threads in a user's sandboxes.");
	EACH(user, by_user)
		sample(label("user", user->owner->name), user->processes);
	/* A sum by user would fall whenever a sandbox ends, which a counter must not. */
	begin("cpu_seconds_total", "counter", "The processor time that a live sandbox has used.");
	EACH(sandbox, all) {
		if (sandbox->measured[USE_CPU])
			sample(format("%s,%s", label("user", sandbox->info.owner.name),
				      label("sandbox_id",
					    format("%.*s", SHORT_ID_LENGTH, sandbox->info.id))),
			       (double)sandbox->use[USE_CPU] / MICROSECONDS);
		unmeasured += !sandbox->measured[USE_CPU] || !sandbox->measured[USE_MEMORY] ||
			      !sandbox->measured[USE_PROCESSES];
	}
	gauge("sandboxes_unmeasured",
	      "Live sandboxes whose control group could not be read, and which the real use leaves "
	      "out.",
	      unmeasured);
}

static void print_by_user(json *counts, const char *key, const char *name, const char *help)
{
	json *by_user = json_member(counts, "users", json_type_object);

	begin(format("%s_total", key), "counter", help);
	if (!by_user)
		return;
	json_object_object_foreach(by_user, user, own) {
		json *counted = json_member(own, key, json_type_object);

		if (!counted)
			continue;
		json_object_object_foreach(counted, value, count)
			sample(format("%s,%s", label("user", user), label(name, value)),
			       json_object_get_double(count));
	}
}

static void print_counts(json *counts)
{
	json *syncs = json_member(counts, "syncs", json_type_object);

	gauge("start_time_seconds", "When the broker started, and these counters with it.",
	      (double)json_member_number(counts, "started"));
	print_by_user(counts, "requests", "event",
		      "Requests, connections and uses on record, allowed or not.");
	print_by_user(counts, "denials", "reason", "Denials on record.");
	print_by_user(counts, "refused_hosts", "host",
		      "Refusals on the network proxy; beyond 32 hosts a user, under (others).");
	print_by_user(counts, "credential_uses", "credential",
		      "Requests that carried a held credential.");
	print_by_user(counts, "mintings", "credential", "Values that were minted.");
	print_by_user(counts, "pushed_refs", "repo",
		      "Refs in pushes that were let through; beyond 32 repositories a user, under "
		      "(others).");
	begin("audit_suppressed_total", "counter",
	      "Denials and byte counts that were only counted, in a flood.");
	sample("", (double)json_member_number(counts, "suppressed"));
	begin("audit_records_total", "counter", "Records written, without the log's own.");
	sample("", (double)json_member_number(counts, "records"));
	begin("audit_sync_seconds", "histogram",
	      "How long a sync of the log takes. Each command waits for one.");
	family = "audit_sync_seconds_bucket";
	for (size_t i = 0; i < ARRAY_LEN(sync_buckets); i++)
		sample(label("le", sync_buckets[i].seconds),
		       (double)json_member_number(syncs, sync_buckets[i].seconds));
	sample(label("le", "+Inf"), (double)json_member_number(syncs, "count"));
	family = "audit_sync_seconds_sum";
	sample("", (double)json_member_number(syncs, "microseconds") / MICROSECONDS);
	family = "audit_sync_seconds_count";
	sample("", (double)json_member_number(syncs, "count"));
}

/* A disk that hangs would hang us too, so it is touched only once the broker has found it well. */
static void print_health(const struct broker_status *status)
{
	gauge("engine_up", "Whether the engine answers.", !status->engine_problem.code);
	gauge("audit_up", "Whether the audit log can be written. While it cannot, nothing runs.",
	      !status->audit_problem.code);
	if (status->audit_problem.code && !status->audit_free)
		return;

	int64_t state = room_at(status->state_dir);
	int64_t engine = room_at(room_engine_path(status->engine.data_root));

	if (state >= 0)
		gauge("state_free_bytes", "The room on the state directory's file system.",
		      (double)state);
	if (engine >= 0)
		gauge("engine_free_bytes", "The room on the engine's file system.", (double)engine);

	OWNED_FD int directory = open(status->log_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	double size = 0;
	struct stat st;
	strings names;

	gauge("audit_free_bytes", "The room on the audit log's file system.",
	      (double)status->audit_free);
	if (directory_list(memory, directory, &names) < 0)
		return;
	EACH(name, names)
		if (text_after(*name, "audit") && fstatat(directory, *name, &st, 0) == 0)
			size += (double)st.st_size;
	gauge("audit_size_bytes", "The size of the audit log's files.", size);
}

static json *read_counts(struct problem *problem)
{
	json *counts = counts_read();

	if (!counts)
		problem_set(problem, ERROR_LOG_UNREADABLE,
			    "cannot read %s: %s; it is for root and the auditors' group, from the "
			    "broker's last start",
			    broker_run_path(COUNTS_DIR), strerror(errno));
	return counts;
}

int metrics_main(struct args *args)
{
	struct broker_status status = { 0 };
	const char *path = "-";
	struct problem problem;
	struct policy policy;
	measured_sandboxes all = { 0 };
	sandbox_infos spares = { 0 };

	args->help =
		"Usage: gangway metrics [-o FILE]\n"
		"Prints sandboxes, quotas, real use, requests and the log's health, for "
		"Prometheus.\n"
		"For root and auditors. -o replaces FILE in one step, for the node exporter.\n";
	while (args_at_option(args))
		if (!args_text(args, "output", 'o', &path))
			args_reject(args);
	args_expect(args, 0, 0, "");

	bool up = real_use_measure(&all, &problem) &&
		  client_list(own_client(), (struct list_request){ true, .spares = true }, &spares,
			      &problem) &&
		  client_status(own_client(), &status, &problem);

	if (!up && problem.code == ERROR_NOT_PERMITTED)
		die(ERROR_NOT_PERMITTED, "only root and auditors can see the metrics; 'gangway "
					 "status' shows your own use");

	OWNED_JSON json *counts =
		up && policy_read(NULL, &policy, &problem) ? read_counts(&problem) : NULL;
	struct output_file file = output_begin(path, 0644);

	/* Even then the file is written, or a collector would go on showing the last good one. */
	out = file.stream;
	gauge("up", "Whether the broker answers.", up);
	if (up)
		print_health(&status);
	if (counts) {
		const users by_user = sum_by_user(all);

		print_sandboxes(all, spares);
		print_quotas(by_user, spares, &policy);
		print_real_use(all, by_user);
		print_counts(counts);
	}
	output_finish(&file);
	if (!counts)
		die_of(&problem);
	return 0;
}
