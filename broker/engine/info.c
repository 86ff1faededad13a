/* What the engine says of itself, and whether Gangway can work with such an engine. */
#include "broker/engine/engine.h"
#include "broker/state/run_files.h"
#include "common/hash.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* gangway-engine.service sets it. */
#define NO_FIREWALL_LABEL "gangway.firewall=none"

static const char *driver_status(json *answer, const char *key)
{
	json *rows = json_member(answer, "DriverStatus", json_type_array);

	for (size_t i = 0; i < json_length(rows); i++) {
		json *row = json_object_array_get_idx(rows, i);

		if (json_length(row) == 2 &&
		    streq(json_as_text(json_object_array_get_idx(row, 0)), key))
			return json_as_text(json_object_array_get_idx(row, 1));
	}
	return "";
}

static enum disk_quota quota_of(json *answer, const char *driver)
{
	/* The containerd store takes a size and ignores it. */
	if (*driver_status(answer, "driver-type"))
		return QUOTA_NONE;
	if (streq(driver, "btrfs") || streq(driver, "zfs"))
		return QUOTA_WORKS;
	return streq(driver, "overlay2") &&
			       streq(driver_status(answer, "Backing Filesystem"), "xfs")
		       ? QUOTA_UNTRIED
		       : QUOTA_NONE;
}

#define COPY(field, key) snprintf(field, sizeof(field), "%s", json_member_text(answer, key))

void engine_read_info(json *answer, struct engine_info *info)
{
	OWNED_ARENA struct arena arena = { 0 };
	json *options = json_member(answer, "SecurityOptions", json_type_array);
	json *labels = json_member(answer, "Labels", json_type_array);

	*info = (struct engine_info){ .cpus = (uint32_t)json_member_number(answer, "NCPU"),
				      .limits_memory = json_member_bool(answer, "MemoryLimit"),
				      .limits_swap = json_member_bool(answer, "SwapLimit"),
				      .limits_cpu = json_member_bool(answer, "CpuCfsQuota"),
				      .limits_pids = json_member_bool(answer, "PidsLimit") };
	COPY(info->version, "ServerVersion");
	COPY(info->driver, "Driver");
	COPY(info->cgroup_version, "CgroupVersion");
	COPY(info->data_root, "DockerRootDir");
	info->disk_quota = quota_of(answer, info->driver);
	for (size_t i = 0; i < json_length(options); i++) {
		const char *option = json_as_text(json_object_array_get_idx(options, i));

		info->rootless |= text_after(option, "name=rootless") != NULL;
		info->remapped |= text_after(option, "name=userns") != NULL;
		info->selinux |= text_after(option, "name=selinux") != NULL;
	}
	for (size_t i = 0; i < json_length(labels); i++)
		info->no_firewall |= streq(json_as_text(json_object_array_get_idx(labels, i)),
					   NO_FIREWALL_LABEL);

	/* The engine lists them only if CDI is on. */
	snprintf(info->cdi_folders, sizeof info->cdi_folders, "%s",
		 strings_join(&arena, json_member_texts(&arena, answer, "CDISpecDirs"), ":"));
	snprintf(info->api, sizeof info->api, "1.%d", engine_api_version());

	/* A remapped engine keeps its data in a directory named UID.GID. */
	char *ids = strrchr(info->data_root, '/');

	if (info->remapped && ids) {
		info->remapped_uid = (uint32_t)strtoul(ids + 1, &ids, 10);
		info->remapped_gid = *ids == '.' ? (uint32_t)strtoul(ids + 1, NULL, 10) : 0;
	}
	info->remapped = info->remapped_uid && info->remapped_gid;
}

static bool selinux_only_warns(void)
{
	OWNED_FD int fd = open("/sys/fs/selinux/enforce", O_RDONLY | O_CLOEXEC);
	char mode = 0;

	return read(fd, &mode, 1) == 1 && mode == '0';
}

/* Names an engine that cannot work. Left to fail later, each would look like something else. */
static bool is_supported(const struct engine_info *engine, struct problem *problem)
{
	if (!*engine->version || !engine->cpus)
		return problem_fail(problem, ERROR_ENGINE_ERROR,
				    "the engine does not say what it is; tell the administrator");
	if (engine->rootless)
		return problem_fail(problem, ERROR_ENGINE_UNSUPPORTED, UNSUPPORTED_ENGINE,
				    ENGINE_IS_ROOTLESS);
	if (text_after(engine->data_root, "/var/snap/"))
		return problem_fail(problem, ERROR_ENGINE_UNSUPPORTED, UNSUPPORTED_ENGINE,
				    "snap's Docker, which refuses no-new-privileges");
	return !engine->selinux || selinux_only_warns() ||
	       problem_fail(problem, ERROR_ENGINE_UNSUPPORTED,
			    "the engine labels containers for SELinux, which keeps a sandbox from "
			    "reaching the broker; ask the administrator to run 'gangway-engine "
			    "enable', for an engine that does not");
}

bool engine_describe(struct engine_info *info, struct problem *problem)
{
	OWNED_JSON json *answer = NULL;
	struct engine_info said;

	*info = (struct engine_info){ 0 };
	if (!http_succeeded(engine_call(ENGINE_GET("/info"), &answer, problem)))
		return false;
	engine_read_info(answer, &said);
	if (!is_supported(&said, problem))
		return false;
	*info = said;
	return true;
}

/*
 * Whether XFS has project quotas shows only when a container asks for one. That answer is kept for
 * `status` until the engine starts again: only then can the file system have been mounted another
 * way. The engine makes its default network anew at each start, so that one's ID names the note.
 */
static const char *quota_note(struct arena *arena)
{
	OWNED_JSON json *network = NULL;

	engine_call(ENGINE_GET("/networks/bridge"), &network, &(struct problem){ 0 });

	const char *id = json_member_text(network, "Id");

	return arena_format(arena, "quota-%s", hash_digits_valid(id) ? id : "");
}

void engine_learn_quota(struct arena *arena, bool works)
{
	const char *note = quota_note(arena);

	if (!works && !notes_read(arena, note))
		text_say("disk limits are not enforced: " NO_QUOTA_REMEDY);
	notes_write(note, works ? "works" : "none");
}

enum disk_quota engine_recall_quota(struct arena *arena)
{
	const char *known = notes_read(arena, quota_note(arena));

	return !known ? QUOTA_UNTRIED : streq(known, "works") ? QUOTA_WORKS : QUOTA_NONE;
}
