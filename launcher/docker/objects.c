/*
 * A template fails on a field that is missing, so each object has every field of Docker's. Those
 * that mean nothing here, or that Gangway does not keep, are empty.
 */
#include "launcher/docker/objects.h"

#include "launcher/docker/extras.h"
#include "launcher/docker/state.h"
#include "launcher/options/supervision.h"
#include "launcher/requests/images.h"
#include "model/addresses.h"
#include "policy/names.h"

#include <signal.h>

/* The names of an object's fields, with spaces between, by the empty value that each has. */
struct fields {
	const char *texts, *numbers, *flags, *nulls;
};

static const struct fields container_fields = { "Path ResolvConfPath HostnamePath HostsPath "
						"LogPath Driver Platform MountLabel ProcessLabel "
						"AppArmorProfile",
						"RestartCount", "", "Args ExecIDs" };
static const struct fields state_fields = { "Error", "Pid ExitCode",
					    "Paused Restarting OOMKilled Dead", "Health" };
static const struct fields config_fields = {
	"Hostname Domainname Image MacAddress StopSignal", "",
	"AttachStdin AttachStdout AttachStderr Tty OpenStdin StdinOnce ArgsEscaped NetworkDisabled",
	"Cmd Entrypoint ExposedPorts Healthcheck OnBuild Shell StopTimeout Volumes"
};
static const struct fields host_fields = {
	"ContainerIDFile VolumeDriver Cgroup PidMode UTSMode UsernsMode Isolation CgroupParent "
	"CpusetMems",
	"OomScoreAdj CpuShares BlkioWeight CpuPeriod CpuQuota CpuRealtimePeriod CpuRealtimeRuntime "
	"KernelMemory KernelMemoryTCP MemoryReservation CpuCount CpuPercent IOMaximumIOps "
	"IOMaximumBandwidth",
	"Privileged PublishAllPorts OomKillDisable",
	"Annotations Binds Mounts VolumesFrom Dns DnsOptions DnsSearch GroupAdd Links ConsoleSize "
	"BlkioWeightDevice BlkioDeviceReadBps BlkioDeviceWriteBps BlkioDeviceReadIOps "
	"BlkioDeviceWriteIOps Devices DeviceCgroupRules DeviceRequests MemorySwappiness Ulimits "
	"MaskedPaths ReadonlyPaths StorageOpt Sysctls"
};
static const struct fields network_settings_fields = {
	"Bridge SandboxID SandboxKey LinkLocalIPv6Address EndpointID Gateway GlobalIPv6Address "
	"IPAddress IPv6Gateway MacAddress",
	"LinkLocalIPv6PrefixLen GlobalIPv6PrefixLen IPPrefixLen", "HairpinMode",
	"SecondaryIPAddresses SecondaryIPv6Addresses"
};
static const struct fields network_fields = {
	"NetworkID EndpointID Gateway IPAddress IPv6Gateway GlobalIPv6Address MacAddress",
	"IPPrefixLen GlobalIPv6PrefixLen GwPriority", "",
	"IPAMConfig Links Aliases DriverOpts DNSNames"
};
static const struct fields image_fields = {
	"Parent Comment Container DockerVersion Author Variant OsVersion", "Size VirtualSize", "",
	"RepoTags RepoDigests ContainerConfig"
};

/* A field that is there already stays as it is. Each value is a copy of `empty`. */
static void add_missing(json *object, const char *names, json *empty)
{
	for (char *rest = arena_string(memory, names), *name; (name = strsep(&rest, " "));)
		if (*name && !json_object_object_get_ex(object, name, NULL))
			json_object_object_add(object, name, json_object_get(empty));
	json_object_put(empty);
}

static void complete(json *object, const struct fields *fields)
{
	add_missing(object, fields->texts, json_text(""));
	add_missing(object, fields->numbers, json_object_new_int(0));
	add_missing(object, fields->flags, json_object_new_boolean(false));
	add_missing(object, fields->nulls, NULL);
}

/* Docker gives null for a list that is not set. */
static void add_list(json *object, const char *key, strings list)
{
	if (list.n)
		json_add_texts(object, key, list);
	else
		json_object_object_add(object, key, NULL);
}

static void add_driver(json *object)
{
	json *driver = json_add_object(object, "GraphDriver");

	json_add_text(driver, "Name", "gangway");
	json_object_object_add(driver, "Data", NULL);
}

static void add_ports(json *parent, const char *key, const struct spec *spec)
{
	const routes all = spec->options.ports;
	json *ports = json_add_object(parent, key);

	EACH(route, all) {
		const char *name = format("%u/tcp", route->port);
		json *list = json_member(ports, name, json_type_array);

		if (route->path)
			continue;

		json *binding = json_add_object(list ? list : json_add_array(ports, name), NULL);

		json_add_text(binding, "HostIp", "127.0.0.1");
		json_add_text(binding, "HostPort", format("%u", route->local));
	}
}

static void add_join(json *network, const struct container *container, const struct join *join,
		     resources all)
{
	const struct resource *found = resource_named(all, join->network);

	json_add_text(network, "NetworkID", found ? found->id : "");
	add_list(network, "Aliases", join->aliases);
	if (container_is_live(container)) {
		json_add_text(network, "IPAddress", address_text(memory, join->address));
		json_add_number(network, "IPPrefixLen", SUBNET_BITS);
	}
	complete(network, &network_fields);
}

void container_add_networks(json *settings, const struct container *container, resources all)
{
	const struct spec *spec = &container->info.spec;
	json *networks = json_add_object(settings, "Networks");

	EACH(join, spec->options.joins)
		add_join(json_add_object(networks, join->network), container, join, all);
	if (!spec->options.joins.n)
		complete(json_add_object(networks, network_names[spec->network]), &network_fields);
}

/* No address leads to a sandbox from the host, but for its ports. */
static void add_network_settings(json *settings, const struct container *container)
{
	const struct spec *spec = &container->info.spec;

	add_ports(settings, "Ports", container_is_live(container) ? spec : &(struct spec){ 0 });
	container_add_networks(settings, container,
			       spec->options.joins.n ? own_resources(RESOURCE_NETWORK)
						     : (resources){ 0 });
	complete(settings, &network_settings_fields);
}

/* Empty if its name has moved on, and for what is no sandbox. */
static struct image_facts image_of(const struct sandbox_info *info)
{
	struct image_facts image;

	return *info->spec.profile &&
			       image_ask(image_of_spec(&info->spec), false, &image,
					 &(struct problem){ 0 }) &&
			       streq(image.info.id, info->image_id)
		       ? image
		       : (struct image_facts){ 0 };
}

/* As in Docker, only those that the caller asked for; null for none. */
static void add_tmpfs(json *host, const struct spec *spec)
{
	const strings asked = spec->options.wanted_tmpfs;
	json *all = asked.n ? json_object_new_object() : NULL;

	EACH(tmpfs, spec->tmpfs)
		if (strings_have(asked, tmpfs->path))
			json_add_text(all, tmpfs->path,
				      format("rw,nosuid,nodev,%s,size=%ju",
					     tmpfs->exec ? "exec" : "noexec",
					     (uintmax_t)tmpfs->size));
	json_object_object_add(host, "Tmpfs", all);
}

static void add_binds(json *host, const struct spec *spec)
{
	strings binds = { 0 };

	EACH(mount, spec->mounts)
		if (mount->kind != MOUNT_ANONYMOUS_VOLUME)
			strings_add(memory, &binds,
				    format("%s:%s%s", mount->source, mount->target,
					   mount->read_only ? ":ro" : ""));
	add_list(host, "Binds", binds);
}

/* What is the same for every sandbox. */
static void add_confinement(json *host)
{
	json *log = json_add_object(host, "LogConfig");

	/* Clients ask for a container's logs only under this name. */
	json_add_text(log, "Type", "json-file");
	json_add_object(log, "Config");
	json_add_text(json_add_array(host, "CapDrop"), NULL, "ALL");
	json_add_text(json_add_array(host, "SecurityOpt"), NULL, "no-new-privileges");
	json_add_text(host, "IpcMode", "private");
	json_add_text(host, "CgroupnsMode", "private");
	json_add_text(host, "Runtime", "runc");
}

const char *container_network_mode(const struct spec *spec)
{
	return spec->options.joins.n ? spec->options.joins.v[0].network
				     : network_names[spec->network];
}

static void add_host_config(json *host, const struct spec *spec)
{
	json *restart = json_add_object(host, "RestartPolicy");

	json_add_text(restart, "Name", restart_rule_names[spec->options.supervision.restart]);
	json_add_number(restart, "MaximumRetryCount", spec->options.supervision.most_restarts);
	json_add_bool(host, "AutoRemove", !spec->options.kept);
	add_confinement(host);
	add_tmpfs(host, spec);
	add_binds(host, spec);
	json_add_number(host, "MemorySwap", spec->limits[LIMIT_MEMORY]);
	json_add_text(host, "NetworkMode", container_network_mode(spec));
	json_add_number(host, "NanoCpus", spec->limits[LIMIT_CPUS] * 1000000);
	json_add_number(host, "Memory", spec->limits[LIMIT_MEMORY]);
	json_add_number(host, "PidsLimit", spec->limits[LIMIT_PIDS]);
	json_add_number(host, "ShmSize", spec->shm_size);
	json_add_texts(host, "CapAdd", capability_names(memory, spec->capabilities));
	json_add_bool(host, "ReadonlyRootfs", spec->read_only_root);
	json_add_bool(host, "Init", true);
	json *hosts = json_add_array(host, "ExtraHosts");

	EACH(entry, spec->options.hosts)
		json_add_text(hosts, NULL, format("%s:%s", entry->name, entry->value));
	add_ports(host, "PortBindings", spec);
	json_add_text(host, "CpusetCpus", text_or_empty(spec->cpuset));
	complete(host, &host_fields);

	const strings devices = spec->options.devices;

	if (!devices.n)
		return;

	json *request = json_add_object(json_add_array(host, "DeviceRequests"), NULL);

	json_add_text(request, "Driver", "cdi");
	json_add_texts(request, "DeviceIDs", devices);
}

void container_add_mounts(json *mounts, const struct spec *spec)
{
	EACH(mount, spec->mounts) {
		json *entry = json_add_object(mounts, NULL);
		const bool is_volume = mount_is_volume(mount);

		json_add_text(entry, "Type", is_volume ? "volume" : "bind");
		if (is_volume) {
			json_add_text(entry, "Name", mount->source);
			json_add_text(entry, "Driver", "local");
		}
		json_add_text(entry, "Source", is_volume ? "" : mount->source);
		json_add_text(entry, "Destination", mount->target);
		json_add_bool(entry, "RW", !mount->read_only);
		json_add_text(entry, "Mode", mount->read_only ? "ro" : "");
		json_add_text(entry, "Propagation", is_volume ? "" : "rprivate");
	}
}

static strings variables_of(const struct command *command, strings of_image)
{
	strings all = { 0 };

	EACH(variable, command->env)
		strings_add(memory, &all, format("%s=%s", variable->name, variable->value));
	EACH(entry, of_image) {
		bool is_replaced = false;

		EACH(variable, command->env)
			is_replaced |= text_after(*entry, format("%s=", variable->name)) != NULL;
		if (!is_replaced)
			strings_add(memory, &all, *entry);
	}
	return all;
}

/* With the image's part filled in. Returns all of its words. */
static strings add_command(json *config, const struct command *command,
			   const struct image_info *image)
{
	const char *own = command->entrypoint;
	const strings entrypoint = own ? (strings){ &own, *own != 0 } : image->entrypoint;
	const strings arguments = own || command->argv.n ? command->argv : image->cmd;
	strings words = { 0 };

	json_add_texts(config, "Env", variables_of(command, image->env));
	json_add_bool(config, "Tty", command->flags & COMMAND_TTY);
	json_add_bool(config, "OpenStdin", command->flags & COMMAND_STDIN);
	if (!command->flags)
		return words;
	add_list(config, "Entrypoint", entrypoint);
	add_list(config, "Cmd", arguments);
	EACH(word, entrypoint)
		strings_add(memory, &words, *word);
	EACH(word, arguments)
		strings_add(memory, &words, *word);
	return words;
}

static void add_exposed_ports(json *config, const struct spec *spec, strings asked, json *image)
{
	const strings of_image = template_keys(json_member(
		json_member(image, "Config", json_type_object), "ExposedPorts", json_type_object));

	EACH(route, spec->options.ports)
		strings_add(memory, &asked, format("%u/tcp", route->port));
	EACH(port, of_image)
		strings_add(memory, &asked, *port);

	json *all = asked.n ? json_add_object(config, "ExposedPorts") : NULL;

	EACH(port, asked)
		json_add_object(all, *port);
}

static void add_supervision(json *config, const struct supervision *rules, strings check_words)
{
	const char *signal = rules->stop_signal ? sigabbrev_np((int)rules->stop_signal) : NULL;

	if (rules->stop_signal)
		json_add_text(config, "StopSignal",
			      signal ? format("SIG%s", signal) : format("%u", rules->stop_signal));
	if (rules->stop_grace)
		json_add_number(config, "StopTimeout", (rules->stop_grace - 1) / SECOND);
	if (!rules->retries)
		return;

	json *check = json_add_object(config, "Healthcheck"), *test = json_add_array(check, "Test");

	json_add_text(test, NULL, "CMD");
	EACH(word, check_words)
		json_add_text(test, NULL, *word);
	json_add_number(check, "Interval", rules->interval * 1000000);
	json_add_number(check, "Timeout", rules->timeout * 1000000);
	json_add_number(check, "StartPeriod", rules->start_period * 1000000);
	json_add_number(check, "StartInterval", rules->start_interval * 1000000);
	json_add_number(check, "Retries", rules->retries);
}

static void add_config(json *object, const struct container *container)
{
	const struct sandbox_info *info = &container->info;
	const struct command command = container_command(container);
	const struct extras extras = extras_read(container->id);
	const struct image_facts image = image_of(info);
	json *config = json_add_object(object, "Config");
	const strings words = add_command(config, &command, &image.info);
	const char *hostname = text_or_empty(info->spec.options.hostname);
	const char *user = text_or_empty(info->spec.options.user);

	json_add(config, "Labels", container_labels(info));
	json_add_text(config, "Hostname", *hostname ? hostname : format("%.12s", info->id));
	json_add_text(config, "Image", info->spec.image);
	json_add_text(config, "WorkingDir", info->spec.workdir);
	json_add_text(config, "User",
		      *user ? user
		      : identity_is_remapped(info->spec.identity)
			      ? "0:0"
			      : format("%u:%u", info->owner.uid, info->owner.gid));
	json_add_bool(config, "StdinOnce", extras.input_once);
	add_exposed_ports(config, &info->spec, extras.exposed, image.description);
	add_supervision(config, &info->spec.options.supervision, command.check);
	json_add_text(object, "Path", words.n ? words.v[0] : "");
	json_add_texts(object, "Args", words.n ? (strings){ words.v + 1, words.n - 1 } : words);
	complete(config, &config_fields);
}

json *container_object(const struct container *container)
{
	const struct sandbox_info *info = &container->info;
	json *object = json_object_new_object();

	json_add_text(object, "Id", container->id);
	json_add_text(object, "Name", format("/%s", info->name));
	json_add_text(object, "Created", docker_time(container->created));
	json_add_text(object, "Image", info->image_id);
	add_host_config(json_add_object(object, "HostConfig"), &info->spec);
	add_network_settings(json_add_object(object, "NetworkSettings"), container);
	complete(container_add_state(object, container), &state_fields);
	add_config(object, container);
	container_add_mounts(json_add_array(object, "Mounts"), &info->spec);
	json_add_text(object, "Platform", "linux");
	add_driver(object);
	complete(object, &container_fields);
	return object;
}

json *image_object(const char *name, struct problem *problem)
{
	static const char *const others[] = { "Labels", "ExposedPorts", "Volumes",
					      "Shell",	"Healthcheck",	"OnBuild" };
	struct image_facts facts;

	if (!image_ask_named(name, false, &facts, problem))
		return NULL;

	const struct image_info image = facts.info;
	json *settings = json_member(facts.description, "Config", json_type_object);
	json *object = json_object_new_object(), *config = json_add_object(object, "Config");

	json_add_text(object, "Id", image.id);
	json_add_text(object, "Created", image.created);
	json_add_text(object, "Architecture", image.architecture);
	json_add_text(object, "Os", image.os);
	add_list(config, "Entrypoint", image.entrypoint);
	add_list(config, "Cmd", image.cmd);
	add_list(config, "Env", image.env);
	json_add_text(config, "WorkingDir", image.workdir);
	json_add_text(config, "User", image.user);
	json_add_text(config, "StopSignal", json_member_text(settings, "StopSignal"));
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		json_object_object_add(
			config, others[i],
			json_object_get(json_object_object_get(settings, others[i])));

	json *layers = json_add_object(object, "RootFS");

	json_add_text(layers, "Type", "layers");
	json_object_object_add(layers, "Layers", NULL);
	json_add_text(json_add_object(object, "Metadata"), "LastTagTime", "0001-01-01T00:00:00Z");
	add_driver(object);
	complete(object, &image_fields);
	complete(config, &config_fields);
	return object;
}
