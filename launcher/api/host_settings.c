/* HostConfig, but for its mounts. */
#include "launcher/api/settings.h"
#include "launcher/options/devices.h"

#define NO_NAMESPACE "a sandbox shares no namespace; leave it out"
#define USUAL_CPU_PERIOD 100000

/* NULL for 0, which leaves it to the profile. */
static const char *number_text(int64_t number)
{
	return number ? format("%jd", (intmax_t)number) : NULL;
}

static void take_each(struct docker_run *run, struct fields_of host, const char *name,
		      const char *option)
{
	const strings values = field_texts(host, name);

	EACH(value, values)
		docker_run_take(run, option, *value);
}

/* As -p has it. */
static const char *port_text(const char *address, const char *local, const char *port)
{
	if (strchr(address, ':'))
		return format("[%s]:%s:%s", address, local, port);
	return *address ? format("%s:%s:%s", address, local, port)
	       : *local ? format("%s:%s", local, port)
			: port;
}

static void read_ports(struct fields_of host, struct docker_run *run)
{
	const struct fields_of bindings = field_object(host, "PortBindings");
	const strings ports = template_keys(bindings.object);

	EACH(key, ports) {
		const char *port = arena_string(memory, *key);
		const field_list places = field_objects(bindings, port);

		EACH(place, places) {
			const char *address = field_text(*place, "HostIp"),
				   *local = field_text(*place, "HostPort");

			docker_run_take(run, "publish", port_text(address, local, port));
			fields_finish(*place);
		}
	}
}

static void read_cpus(struct fields_of host, struct docker_run *run)
{
	const double billionths = (double)field_number(host, "NanoCpus"),
		     quota = (double)field_number(host, "CpuQuota"),
		     period = (double)field_number(host, "CpuPeriod");
	const double cpus = billionths > 0 ? billionths / 1e9
					   : quota / (period > 0 ? period : USUAL_CPU_PERIOD);
	const char *shares = number_text(field_number(host, "CpuShares"));

	if (billionths != 0 || quota != 0)
		run->limits[LIMIT_CPUS] = cpus > 0 ? format("%.3f", cpus) : "-1";
	if (shares)
		docker_run_take(run, "cpu-shares", shares);
}

static void read_limits(struct fields_of host, struct docker_run *run)
{
	const pairs storage = field_pairs(host, "StorageOpt");

	EACH(option, storage)
		docker_run_take(run, "storage-opt", format("%s=%s", option->name, option->value));

	const field_list ulimits = field_objects(host, "Ulimits");

	EACH(ulimit, ulimits) {
		const int64_t soft = field_number(*ulimit, "Soft"),
			      hard = field_number(*ulimit, "Hard");

		docker_run_take(run, "ulimit",
				format("%s=%jd:%jd", field_text(*ulimit, "Name"), (intmax_t)soft,
				       (intmax_t)hard));
		fields_finish(*ulimit);
	}
	read_cpus(host, run);
	run->limits[LIMIT_MEMORY] = number_text(field_number(host, "Memory"));
	run->limits[LIMIT_PIDS] = number_text(field_number(host, "PidsLimit"));
	run->memory_swap = number_text(field_number(host, "MemorySwap"));
	run->shm_size = number_text(field_number(host, "ShmSize"));
	if (field_number(host, "MemorySwappiness") > 0)
		text_say("HostConfig.MemorySwappiness is left out: a sandbox has no swap");
	fields_leave_out(host,
			 WORDS("MemoryReservation", "KernelMemory", "KernelMemoryTCP",
			       "OomKillDisable", "OomScoreAdj", "BlkioWeight", "CpusetCpus",
			       "CpusetMems"),
			 "no sandbox is favoured over another; the limits are on CPUs, memory and "
			 "processes");
}

static void read_devices(struct fields_of host, struct spec_options *options)
{
	const field_list requests = field_objects(host, "DeviceRequests");

	EACH(request, requests) {
		const bool is_by_name = streq(field_text(*request, "Driver"), "cdi");
		const strings names = field_texts(*request, "DeviceIDs");
		const int64_t count = field_number(*request, "Count");

		EACH(name, names)
			if (is_by_name)
				devices_add(options, *name);
		if (!is_by_name && options->gpus)
			docker_refuse("a second request for GPUs", "make one for all of them");
		if (!is_by_name)
			options->gpus = devices_gpus(
				names.n ? format("device=%s", strings_join(memory, names, ","))
				: count ? number_text(count)
					: "all");
		/* What a device gives is in the administrator's files. */
		fields_pass_over(*request, WORDS("Capabilities"));
		fields_finish(*request);
	}
}

static void read_confinement(struct fields_of host, struct docker_run *run)
{
	run->added = field_texts(host, "CapAdd");
	run->dropped = field_texts(host, "CapDrop");
	run->request.spec.read_only_root = field_flag(host, "ReadonlyRootfs");
	take_each(run, host, "SecurityOpt", "security-opt");
	field_allow(host, "IpcMode", WORDS("private"), NO_NAMESPACE);
	field_allow(host, "CgroupnsMode", WORDS("private"), NO_NAMESPACE);
	field_allow(host, "Isolation", WORDS("default"), "it is for Windows; leave it out");
	field_allow(host, "Runtime", WORDS("runc"), docker_advice_for("runtime"));
	/* Here an empty list is a wish: to have none of the engine's. */
	for (const char *const *name = WORDS("MaskedPaths", "ReadonlyPaths"); *name; name++)
		if (field_is_given(host, *name))
			docker_refuse(format("HostConfig.%s", *name), docker_advice_for("sysctl"));
}

static void read_life(struct fields_of host, struct docker_run *run)
{
	const struct fields_of policy = field_object(host, "RestartPolicy"),
			       log = field_object(host, "LogConfig");
	const char *rule = field_text(policy, "Name"),
		   *most = number_text(field_number(policy, "MaximumRetryCount"));

	if (*rule)
		run->supervision.restart = most ? format("%s:%s", rule, most) : rule;
	fields_finish(policy);
	field_allow(log, "Type", WORDS("json-file", "local", "none"),
		    "the latest output is kept for 'logs', and goes nowhere else; leave it out");
	fields_leave_out(log, WORDS("Config"), "the latest 1 MiB of output is kept");
	fields_finish(log);
	run->removes = field_flag(host, "AutoRemove");
	/* Every sandbox has a first process that reaps. The file is the client's own to write. */
	fields_pass_over(host, WORDS("Init", "ContainerIDFile"));
}

void settings_read_host(struct fields_of host, struct api_settings *settings)
{
	struct docker_run *run = &settings->run;
	const char *network = field_text(host, "NetworkMode");

	if (*network)
		docker_run_take(run, "network", network);
	take_each(run, host, "ExtraHosts", "add-host");
	read_ports(host, run);
	settings->publishes_all = field_flag(host, "PublishAllPorts");
	settings->console = field_size(host, "ConsoleSize");
	settings_read_mounts(host, settings);
	read_limits(host, run);
	read_devices(host, &run->request.spec.options);
	read_confinement(host, run);
	read_life(host, run);
	fields_leave_out(host, WORDS("Annotations"),
			 "nothing of a user's reaches the runtime; use labels");
	fields_finish(host);
}
