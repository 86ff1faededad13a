#include "launcher/docker/run_options.h"

#include "launcher/options/devices.h"
#include "launcher/options/plan.h"
#include "policy/load/yaml_tree.h"

/* Some clients spell out what they do not want. */
static bool needless_option(struct args *args)
{
	bool wanted;

	if (args->cluster)
		return false;
	if (streq(*args->next, "--privileged=false"))
		return args_flag(args, "privileged", 0, &wanted);
	return streq(*args->next, "--restart=no") && args_value(args, "restart", 0);
}

static void take_label(struct docker_run *run, char *text)
{
	const char *name = strsep(&text, "=");
	struct pair *slot = NULL;

	if (!*name || text_after(name, "gangway."))
		docker_refuse(format("--label '%s'", name),
			      "that name is empty or Gangway's own; choose another");
	EACH(label, run->request.spec.labels)
		if (streq(label->name, name))
			slot = label;
	if (!slot && run->request.spec.labels.n == MAX_LIST_ITEMS)
		die(ERROR_TOO_LARGE, "more than %d labels; use fewer", MAX_LIST_ITEMS);
	*(slot ? slot : PUSH(memory, run->request.spec.labels)) =
		(struct pair){ name, text ? text : "" };
}

static void take_volume(struct docker_run *run, char *text)
{
	if (*text != '/' && *text != '.')
		docker_refuse(format("-v %s", text),
			      "named volumes do not exist here; give a host path");
	strings_add(memory, &run->mounts.volumes, text);
}

/* CSV: a field in double quotes may hold commas, and a quote that is written twice. */
static char *next_field(char **rest)
{
	char *field = *rest, *out = field;

	if (*field != '"')
		return strsep(rest, ",");
	for (++*rest; **rest && (**rest != '"' || *++*rest == '"'); ++*rest)
		*out++ = **rest;
	if (**rest && **rest != ',')
		docker_refuse("--mount",
			      "a quoted field must end at a comma; double a quote in it");
	*rest = **rest ? *rest + 1 : NULL;
	*out = 0;
	return field;
}

static void take_mount(struct docker_run *run, char *text)
{
	const char *type = "volume", *source = NULL, *target = NULL, *size = NULL;
	bool read_only = false;

	while (text) {
		char *value = next_field(&text);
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
	else if (streq(type, "tmpfs") && target && !source && !read_only)
		strings_add(memory, &run->tmpfs,
			    size ? format("%s:size=%s", target, size) : target);
	else
		docker_refuse(format("--mount type=%s", type),
			      "write type=bind,source=SRC,target=DST or type=tmpfs,target=DST");
}

static void take_network(struct docker_run *run, char *text)
{
	if (text_index(network_names, text) < 0 && !streq(text, "default"))
		docker_refuse(format("--network %s", text), "choose none, proxy or bridge");
	run->request.spec.network = streq(text, "default") ? "" : text;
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
	{ "label", 'l', take_label },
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
	       args_flag(args, "rm", 0, &applied_anyway) ||
	       args_flag(args, "init", 0, &applied_anyway) ||
	       args_flag(args, "no-healthcheck", 0, &applied_anyway) ||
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

struct docker_run docker_run_parse(struct args *args)
{
	struct docker_run run = { .request = request_new(OP_RUN), .passes_signals = true };

	args->takes_h = true;
	while (args_at_option(args))
		if (!docker_env_option(args, &run.env) && !plain_option(args, &run) &&
		    !devices_option(args, &run.request.spec) &&
		    !plan_unguarded_option(args, &run.request.spec) &&
		    !checked_option(args, &run, checked) &&
		    !checked_option(args, &run, run_settings) && !needless_option(args))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "an image");
	run.request.spec.image = args->operands.v[0];
	run.request.command.argv = (strings){ args->operands.v + 1, args->operands.n - 1 };
	return run;
}
