/*
 * The create request, for a launch. It is built from checked, typed fields: nothing of the caller's
 * is forwarded as it came, and each field that an image could otherwise supply is set.
 */
#include "broker/engine/create.h"

#include "broker/host/host.h"
#include "common/hash.h"
#include "ipc/utility.h"
#include "policy/names.h"

#include <inttypes.h>

#define MAX_OPEN_FILES 65536

/* The create request, as it is being built. */
struct creation {
	struct arena *arena;
	const struct container_plan *plan;
	const struct sandbox_info *sandbox;
	json *body, *config, *mounts, *env, *read_only;
};

static json *add_bind(const struct creation *creation, const char *source, const char *target)
{
	json *mount = json_add_object(creation->mounts, NULL);

	json_add_text(mount, "Type", "bind");
	json_add_text(mount, "Source", source);
	json_add_text(mount, "Target", target);
	return mount;
}

/* From the sandbox's directory of ours. A mount of the caller's at that place wins. */
static void add_own_file(const struct creation *creation, const char *name, const char *target)
{
	const char *source = arena_format(creation->arena, "%s/" GUESTS_DIR "/%s%s", host.run_dir,
					  creation->plan->short_id, name);

	if (!creation->plan->utility_words.n &&
	    !mounts_have_target(creation->sandbox->spec.mounts, target))
		json_add_bool(add_bind(creation, source, target), "ReadOnly", true);
}

static void add_process(const struct creation *creation)
{
	const struct sandbox_info *sandbox = creation->sandbox;
	json *body = creation->body,
	     *command = json_add_texts(body, "Cmd", creation->plan->utility_words);
	const char *hostname = sandbox->spec.options.hostname, *layers = creation->plan->layers;
	const char *program = creation->plan->utility_words.n ? UTILITY_PROGRAM : GUEST_PROGRAM;

	json_add_text(body, "Image",
		      layers ? engine_layers_name(creation->arena, layers) : sandbox->image_id);
	json_add_text(json_add_array(body, "Entrypoint"), NULL, program);
	json_add_text(
		command, NULL,
		arena_format(creation->arena, "%" PRIu64, sandbox->spec.limits[LIMIT_LIFETIME]));
	json_add_text(command, NULL, identity_names[sandbox->spec.identity]);
	/*
	 * Left empty it would be the image's, which the engine would resolve in the user's mounts.
	 */
	json_add_text(body, "WorkingDir", "/");
	json_add_text(body, "Hostname", hostname ? hostname : creation->plan->short_id);
	json_add_text(body, "StopSignal", "SIGTERM");
	json_add_text(json_add_array(json_add_object(body, "Healthcheck"), "Test"), NULL, "NONE");
	json_add_text(creation->env, NULL, arena_format(creation->arena, "HOME=%s", sandbox->home));
	json_add_bool(add_bind(creation, host.guest_program, program), "ReadOnly", true);
	add_own_file(creation, "", GUEST_RUN_DIR);
	if (sandbox->spec.options.docker_socket && !creation->plan->utility_words.n)
		json_add_bool(add_bind(creation, host.api_directory, GUEST_API_DIR), "ReadOnly",
			      true);
}

/*
 * The runtime's hooks run as root, and act on variables such as NVIDIA_VISIBLE_DEVICES. A name with
 * no value makes the engine drop the image's; the guest gets those from us.
 */
static void unset_image_variables(const struct creation *creation)
{
	/* The engine's copy of a user's own image has no values. */
	EACH(variable, creation->plan->layout->variables)
		if (!creation->plan->layers)
			json_add_text(creation->env, NULL, variable->name);
}

/* By these, the sweep knows our containers, and whose one was if its state file is lost. */
static void add_labels(const struct creation *creation)
{
	json *labels = json_add_object(creation->body, "Labels");

	json_add_text(labels, LABEL_BROKER, host.id);
	json_add_text(labels, LABEL_SANDBOX, creation->plan->short_id);
	json_add_text(labels, LABEL_UID,
		      arena_format(creation->arena, "%u", creation->sandbox->owner.uid));
	json_add_text(labels, LABEL_NAME, creation->sandbox->name);
}

static bool add_identity(const struct creation *creation)
{
	const struct caller *owner = &creation->sandbox->owner;
	json *groups = json_add_array(creation->config, "GroupAdd");

	switch (creation->sandbox->spec.identity) {
	case IDENTITY_CALLER:
		/* The caller's real ids, even on a remapped engine, with names for them. */
		json_add_text(creation->body, "User",
			      arena_format(creation->arena, "%u:%u", owner->uid, owner->gid));
		json_add_text(creation->config, "UsernsMode", "host");
		EACH(group, owner->groups)
			if (group->gid <= MAX_ENGINE_ID)
				json_add_text(groups, NULL,
					      arena_format(creation->arena, "%u", group->gid));
		add_own_file(creation, "/passwd", "/etc/passwd");
		add_own_file(creation, "/group", "/etc/group");
		return true;
	case IDENTITY_ROOT:
	case IDENTITY_IMAGE:
		/* Root of the engine's user namespace. The launch has checked that there is one. */
		json_add_text(creation->body, "User", "0:0");
		json_add_text(creation->config, "UsernsMode", "");
		json_add_text(creation->env, NULL, "APT_CONFIG=" GUEST_RUN_DIR "/apt.conf");
		return true;
	}
	return false;
}

/*
 * The guest finds the engine's data by a mount that comes from there. From Docker 28, a container
 * with NetworkDisabled has none, so it gets an empty volume, which goes when it does.
 */
static void add_data_marker(const struct creation *creation)
{
	json *mount = json_add_object(creation->mounts, NULL);

	json_add_text(mount, "Type", "volume");
	json_add_text(mount, "Target", GUEST_DATA_MARKER);
	json_add_bool(json_add_object(mount, "VolumeOptions"), "NoCopy", true);
	/* It lies outside the disk limit, and the engine has no read-only anonymous volume. */
	json_add_text(creation->read_only, NULL, GUEST_DATA_MARKER);
}

/* The engine's own HOST_GATEWAY is on another network than ours. */
static void add_hosts(const struct creation *creation, const char *gateway)
{
	json *hosts = json_add_array(creation->config, "ExtraHosts");

	EACH(entry, creation->sandbox->spec.options.hosts)
		json_add_text(
			hosts, NULL,
			arena_format(creation->arena, "%s:%s", entry->name,
				     streq(entry->value, HOST_GATEWAY) ? gateway : entry->value));
	if (*gateway)
		json_add_text(hosts, NULL,
			      arena_format(creation->arena, "host.docker.internal:%s", gateway));
}

static bool add_network(const struct creation *creation, struct problem *problem)
{
	const char *mode = NULL, *gateway = "";

	/* Any user may bind any port, as the engine allows on `bridge`. */
	json_add_text(json_add_object(creation->config, "Sysctls"),
		      "net.ipv4.ip_unprivileged_port_start", "0");
	switch (creation->sandbox->spec.network) {
	case NETWORK_PROXY: /* its only cable leads to the proxy's listeners */
		add_own_file(creation, "/resolv.conf", "/etc/resolv.conf");
		__attribute__((fallthrough));
	case NETWORK_NONE:
		/* The same empty namespace, without the set-up that takes most of a start. */
		json_add_bool(creation->body, "NetworkDisabled", true);
		add_own_file(creation, "/hosts", "/etc/hosts");
		if (identity_is_remapped(creation->sandbox->spec.identity) &&
		    !creation->plan->utility_words.n)
			add_data_marker(creation);
		mode = "none";
		break;
	case NETWORK_BRIDGE:
		json_add_bool(creation->body, "NetworkDisabled", false);
		mode = engine_network(creation->arena, &gateway, problem);
		if (creation->sandbox->gateway)
			add_own_file(creation, "/hosts", "/etc/hosts");
		else
			add_hosts(creation, gateway);
		break;
	}
	if (mode)
		json_add_text(creation->config, "NetworkMode", mode);
	return mode != NULL;
}

/* Each belongs to whoever commands run as. */
static void add_tmpfs(const struct creation *creation)
{
	const struct sandbox_info *sandbox = creation->sandbox;
	bool root = identity_is_remapped(sandbox->spec.identity);
	json *all = json_add_object(creation->config, "Tmpfs");

	EACH(tmpfs, creation->plan->layout->tmpfs)
		json_add_text(
			all, tmpfs->path,
			arena_format(creation->arena,
				     "rw,nosuid,nodev,%s,size=%" PRIu64 ",mode=%s,uid=%u,gid=%u",
				     tmpfs->exec ? "exec" : "noexec", tmpfs->size,
				     text_ends_with(tmpfs->path, "/tmp") ? "1777" : "755",
				     root ? 0 : sandbox->owner.uid, root ? 0 : sandbox->owner.gid));
}

/* No ReadOnly here: the mounter has set every flag, and a remount could strip some. */
static void add_staged_mounts(const struct creation *creation)
{
	EACH(bind, creation->plan->binds) {
		json *mount = add_bind(creation, bind->name, bind->value);

		/* Then they are stand-ins, which the real mounts will arrive on. */
		if (creation->plan->layout->mounts_hidden)
			json_add_text(json_add_object(mount, "BindOptions"), "Propagation",
				      "rslave");
	}
}

static void add_ulimit(json *ulimits, const char *name, uint64_t value)
{
	json *ulimit = json_add_object(ulimits, NULL);

	json_add_text(ulimit, "Name", name);
	json_add_number(ulimit, "Soft", value);
	json_add_number(ulimit, "Hard", value);
}

static void add_limits(json *config, const struct container_plan *plan)
{
	const struct spec *spec = &plan->sandbox->spec;
	json *ulimits = json_add_array(config, "Ulimits");
	/* The engine refuses more CPUs than the machine has. */
	int64_t cpus =
		number_min((int64_t)spec->limits[LIMIT_CPUS], plan->engine->cpus * INT64_C(1000));

	json_add_number(config, "NanoCpus", (uint64_t)cpus * 1000000);
	json_add_text(config, "CpusetCpus", text_or_empty(spec->cpuset));
	json_add_number(config, "Memory", spec->limits[LIMIT_MEMORY]);
	json_add_number(config, "MemorySwap", spec->limits[LIMIT_MEMORY]);
	json_add_number(config, "PidsLimit", spec->limits[LIMIT_PIDS]);
	json_add_number(config, "ShmSize", spec->shm_size);
	add_ulimit(ulimits, "core", 0); /* a dump would put credentials in the host's files */
	add_ulimit(ulimits, "nofile",
		   (uint64_t)number_min((int64_t)host.open_files, MAX_OPEN_FILES));
	add_ulimit(ulimits, "memlock", 64 * KIB);
}

/*
 * By name alone: what a name gives is in root's CDI files. One request, or each hook would repeat.
 */
static void add_devices(const struct creation *creation)
{
	const strings names = creation->sandbox->spec.options.devices;

	if (!names.n)
		return;

	json *request = json_add_object(json_add_array(creation->config, "DeviceRequests"), NULL);

	json_add_text(request, "Driver", "cdi");
	json_add_texts(request, "DeviceIDs", names);
}

static void add_isolation(const struct creation *creation)
{
	/*
	 * The engine's own list, which ours replaces, and one more. A remapped engine on cgroup v2
	 * would give a container its control group, to make others in or to freeze the guest.
	 */
	static const char *const read_only[] = { "/proc/bus",		"/proc/fs",
						 "/proc/irq",		"/proc/sys",
						 "/proc/sysrq-trigger", "/sys/fs/cgroup" };
	const struct spec *spec = &creation->sandbox->spec;
	json *config = creation->config;

	for (size_t i = 0; i < ARRAY_LEN(read_only); i++)
		json_add_text(creation->read_only, NULL, read_only[i]);
	/* The engine's default may be one that hands out devices. */
	json_add_text(config, "Runtime", "runc");
	json_add_text(json_add_array(config, "CapDrop"), NULL, "ALL");
	json_add_texts(config, "CapAdd", capability_names(creation->arena, spec->capabilities));
	json_add_text(json_add_array(config, "SecurityOpt"), NULL, "no-new-privileges");
	json_add_text(config, "IpcMode", "private");
	json_add_text(config, "CgroupnsMode", "private");
	json_add_bool(config, "ReadonlyRootfs", spec->read_only_root);
	json_add_bool(config, "Privileged", false);
	json_add_bool(config, "Init", false);
	json_add_bool(config, "AutoRemove", false);
	json_add_text(json_add_object(config, "RestartPolicy"), "Name", "no");
	json_add_text(json_add_object(config, "LogConfig"), "Type", "none");
}

/* The engine drops a limit that the kernel lacks, and says so only in a warning. */
static bool has_every_limit(strings warnings, struct problem *problem)
{
	static const char *const subjects[] = { "memory", "swap", "pids", "cpu" };

	EACH(warning, warnings)
		for (size_t i = 0; i < ARRAY_LEN(subjects); i++)
			if (strcasestr(*warning, subjects[i]))
				return problem_fail(problem, ERROR_LIMIT_UNSUPPORTED,
						    "the engine dropped a limit (%.300s); ask the "
						    "administrator to run 'gangway doctor'",
						    *warning);
	return true;
}

static bool send(const struct creation *creation, char *id, struct problem *problem)
{
	const char *path =
		arena_format(creation->arena, "/containers/create?name=%s",
			     engine_container_name(creation->arena, creation->plan->short_id));
	/* Without a body, which only a lack of memory can cause, the engine refuses it. */
	const struct http_request request = {
		"POST", path,
		json_object_to_json_string_ext(creation->body, JSON_C_TO_STRING_NOSLASHESCAPE),
		.timeout = ENGINE_SLOW
	};
	OWNED_JSON json *made = NULL;

	if (!http_succeeded(engine_call(request, &made, problem)))
		return false;
	if (!hash_digits_valid(json_member_text(made, "Id")))
		return problem_fail(problem, ERROR_ENGINE_ERROR,
				    "the engine gave the container no ID; tell the administrator");
	memcpy(id, json_member_text(made, "Id"), CONTAINER_ID_SIZE);
	return has_every_limit(json_member_texts(creation->arena, made, "Warnings"), problem);
}

/* Whether XFS has project quotas shows only in the answer to a container that asks for one. */
static bool send_with_disk_limit(const struct creation *creation, char *id, bool *enforced,
				 struct problem *problem)
{
	json_add_text(json_add_object(creation->config, "StorageOpt"), "size",
		      arena_format(creation->arena, "%" PRIu64,
				   creation->sandbox->spec.limits[LIMIT_DISK]));
	*enforced = send(creation, id, problem);
	if (!*enforced && !strstr(problem->message, "supported only for overlay over xfs"))
		return false;
	engine_learn_quota(creation->arena, *enforced);
	json_object_object_del(creation->config, "StorageOpt");
	return *enforced || send(creation, id, problem);
}

bool engine_create(struct arena *arena, const struct container_plan *plan, char *id,
		   bool *disk_enforced, struct problem *problem)
{
	OWNED_JSON json *body = json_object_new_object();
	json *config = json_add_object(body, "HostConfig");
	const struct creation creation = { arena,
					   plan,
					   plan->sandbox,
					   body,
					   config,
					   json_add_array(config, "Mounts"),
					   json_add_array(body, "Env"),
					   json_add_array(config, "ReadonlyPaths") };

	add_process(&creation);
	unset_image_variables(&creation);
	add_labels(&creation);
	add_isolation(&creation);
	add_limits(config, plan);
	add_devices(&creation);
	if (!add_identity(&creation) || !add_network(&creation, problem))
		return false;
	add_tmpfs(&creation);
	add_staged_mounts(&creation);
	if (plan->engine->disk_quota == QUOTA_NONE)
		return send(&creation, id, problem);
	return send_with_disk_limit(&creation, id, disk_enforced, problem);
}
