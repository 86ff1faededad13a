#include "launcher/docker/run_options.h"

#include "launcher/options/devices.h"
#include "launcher/options/fields.h"
#include "launcher/options/plan.h"
#include "policy/load/yaml_tree.h"

/* Some clients spell out what they do not want. */
static bool needless_option(struct args *args)
{
	bool wanted;

	return !args->cluster && streq(*args->next, "--privileged=false") &&
	       args_flag(args, "privileged", 0, &wanted);
}

void docker_run_add_volume(struct docker_run *run, const char *name, const char *target,
			   bool read_only)
{
	*PUSH(memory, run->mounts.binds) =
		(struct mount){ name ? name : random_id(), target,
				.kind = name ? MOUNT_VOLUME : MOUNT_ANONYMOUS_VOLUME,
				.read_only = read_only };
}

static void take_volume(struct docker_run *run, char *text)
{
	if (*text == '/' && !strchr(text, ':'))
		docker_run_add_volume(run, NULL, text, false);
	else if (strchr("/.", *text) ||
		 name_fits_sandbox(arena_copy(memory, text, strcspn(text, ":"))))
		strings_add(memory, &run->mounts.volumes, text);
	else
		docker_refuse(format("-v %s", text),
			      "give a volume's name, or a path that starts with / or ./");
}

static void take_mount(struct docker_run *run, char *text)
{
	const char *type = "volume", *source = NULL, *target = NULL, *size = NULL;
	bool read_only = false;

	while (text) {
		char *value = fields_next(&text);
		const char *key = strsep(&value, "=");

		if ((streq(key, "readonly") || streq(key, "ro")) &&
		    yaml_bool(!value || streq(value, "1") ? "true"
			      : streq(value, "0")	  ? "false"
							  : value,
			      &read_only))
			continue;
		if (streq(key, "consistency"))
			continue; /* for other systems' file sharing */
		if (value && streq(key, "type"))
			type = value;
		else if (value && (streq(key, "source") || streq(key, "src")))
			source = value;
		else if (value &&
			 (streq(key, "target") || streq(key, "dst") || streq(key, "destination")))
			target = value;
		else if (value && streq(key, "tmpfs-size"))
			size = value;
		else
			docker_refuse(format("--mount %s", key),
				      "use type, source, target, readonly and tmpfs-size only");
	}
	if (streq(type, "bind") && source && target && !size)
		*PUSH(memory, run->mounts.binds) =
			(struct mount){ source, target, .read_only = read_only };
	else if (streq(type, "volume") && target && !size)
		docker_run_add_volume(run, source && *source ? source : NULL, target, read_only);
	else if (streq(type, "tmpfs") && target && !source && !read_only)
		strings_add(memory, &run->tmpfs,
			    size ? format("%s:size=%s", target, size) : target);
	else
		docker_refuse(format("--mount type=%s", type),
			      "write type=bind,source=SRC,target=DST, the same with type=volume, "
			      "or type=tmpfs,target=DST");
}

static void take_network(struct docker_run *run, char *text)
{
	const char *earlier = text_or_empty(run->request.spec.network);

	if (streq(text, "host") || !name_fits_sandbox(text))
		docker_refuse(format("--network %s", text),
			      "choose none, proxy, bridge, or a network of your own");
	if (streq(text, "default"))
		return;
	if (text_index(network_names, text) < 0)
		options_add_join(&run->request.spec.options, text);
	else if (!*earlier || streq(earlier, text))
		run->request.spec.network = text;
	else
		docker_refuse(format("--network %s with %s", text, earlier), "choose one");
}

static void take_security_option(struct docker_run *run, char *text)
{
	static const char *const applied[] = { "no-new-privileges", "no-new-privileges:true",
					       "no-new-privileges=true", NULL };

	(void)run;
	if (text_index(applied, text) < 0)
		docker_refuse(format("--security-opt %s", text),
			      "a sandbox's confinement cannot be changed; leave it out");
}

static void take_storage_option(struct docker_run *run, char *text)
{
	if (!(run->limits[LIMIT_DISK] = text_after(text, "size=")))
		docker_refuse(format("--storage-opt %s", text), "give size= only");
}

static void take_log_driver(struct docker_run *run, char *text)
{
	(void)run;
	if (!streq(text, "none"))
		docker_refuse(format("--log-driver %s", text),
			      "the engine keeps no output, and 'logs' works without it; use none");
}

static const struct run_option checked[] = {
	{ "volume", 'v', take_volume },
	{ "mount", 0, take_mount },
	{ "network", 0, take_network },
	{ "net", 0, take_network },
	{ "security-opt", 0, take_security_option },
	{ "storage-opt", 0, take_storage_option },
	{ "log-driver", 0, take_log_driver },
	{ 0 },
};

static bool checked_option(struct args *args, struct docker_run *run,
			   const struct run_option *table)
{
	for (; table->name; table++) {
		const char *value = args_value(args, table->name, table->letter);

		if (value) {
			table->take(run, arena_string(memory, value));
			return true;
		}
	}
	return false;
}

static bool plain_option(struct args *args, struct docker_run *run)
{
	struct request *request = &run->request;
	bool applied_anyway;

	return args_flag(args, "detach", 'd', &run->detach) ||
	       args_flag(args, "interactive", 'i', &run->interactive) ||
	       args_flag(args, "tty", 't', &run->tty) ||
	       args_flag(args, "sig-proxy", 0, &run->passes_signals) ||
	       args_text(args, "cidfile", 0, &run->cidfile) ||
	       args_flag(args, "quiet", 'q', &applied_anyway) ||
	       args_flag(args, "rm", 0, &run->removes) ||
	       args_flag(args, "init", 0, &applied_anyway) ||
	       args_text(args, "stop-timeout", 0, &run->supervision.stop_timeout) ||
	       args_list(args, "label", 'l', &run->labels) ||
	       args_list(args, "network-alias", 0, &run->aliases) ||
	       args_list(args, "net-alias", 0, &run->aliases) ||
	       args_flag(args, "read-only", 0, &request->spec.read_only_root) ||
	       args_text(args, "name", 0, &request->name) ||
	       args_text(args, "workdir", 'w', &request->spec.workdir) ||
	       args_text(args, "entrypoint", 0, &request->command.entrypoint) ||
	       args_text(args, "user", 'u', &run->user) ||
	       args_text(args, "cpus", 0, &run->limits[LIMIT_CPUS]) ||
	       args_text(args, "memory", 'm', &run->limits[LIMIT_MEMORY]) ||
	       args_text(args, "memory-swap", 0, &run->memory_swap) ||
	       args_text(args, "pids-limit", 0, &run->limits[LIMIT_PIDS]) ||
	       args_text(args, "shm-size", 0, &run->shm_size) ||
	       args_list(args, "cap-add", 0, &run->added) ||
	       args_list(args, "cap-drop", 0, &run->dropped) ||
	       args_list(args, "tmpfs", 0, &run->tmpfs);
}

struct docker_run docker_run_new(void)
{
	return (struct docker_run){ .request = request_new(OP_RUN),
				    .mounts.names_are_volumes = true,
				    .passes_signals = true };
}

void docker_run_take(struct docker_run *run, const char *option, const char *text)
{
	const struct run_option *const tables[] = { checked, run_settings };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		for (const struct run_option *known = tables[i]; known->name; known++)
			if (streq(known->name, option))
				known->take(run, arena_string(memory, text));
}

void docker_run_finish(struct docker_run *run)
{
	EACH(join, run->request.spec.options.joins)
		EACH(alias, run->aliases)
			options_add_join(&run->request.spec.options,
					 format("%s:%s", join->network, *alias));
	if (run->removes && run->supervision.restart && !streq(run->supervision.restart, "no"))
		docker_refuse("--restart with --rm", "choose one");
	run->request.spec.labels = labels_parse(run->labels);
}

struct docker_run docker_run_parse(struct args *args)
{
	struct docker_run run = docker_run_new();

	args->takes_h = true;
	while (args_at_option(args))
		if (!docker_env_option(args, &run.env) && !plain_option(args, &run) &&
		    !supervision_option(args, &run.supervision) &&
		    !devices_option(args, &run.request.spec) &&
		    !plan_unguarded_option(args, &run.request.spec) &&
		    !checked_option(args, &run, checked) &&
		    !checked_option(args, &run, run_settings) && !needless_option(args))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "an image");
	if (run.aliases.n && !run.request.spec.options.joins.n)
		args_complain(args, "--network-alias needs --network with a network of your own");
	docker_run_finish(&run);
	run.request.spec.image = args->operands.v[0];
	run.request.command.argv = (strings){ args->operands.v + 1, args->operands.n - 1 };
	return run;
}
