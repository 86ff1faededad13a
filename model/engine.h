/* What the engine says of itself, and the words for an engine that cannot do its part. */
#pragma once

#include "common/util.h"

enum disk_quota { QUOTA_NONE, QUOTA_UNTRIED, QUOTA_WORKS, QUOTA_COUNT };

#define REMAP_REMEDY "run 'gangway-engine enable', or turn on the Docker drop-in; see gangwayd(8)"
#define UNSUPPORTED_ENGINE                                                                         \
	"the engine is %s; ask the administrator to install Docker from the package docker.io or " \
	"docker-ce, and to run 'gangway-engine enable'"
#define ENGINE_UNREADABLE "the engine's answer could not be read; tell the administrator"
#define ENGINE_IS_PODMAN "Podman, which is not supported"
#define ENGINE_IS_ROOTLESS "rootless, so it cannot run a sandbox as its caller"
#define NO_PROXY "the proxy does not answer; ask the administrator to start gangway-proxy"
#define NO_QUOTA_REMEDY                                                                            \
	"the engine's storage has no quotas; use overlay2 on XFS with pquota, btrfs or zfs, or "   \
	"set read_only_root and keep the audit log on another file system"

struct engine_info {
	char version[64], api[16], driver[64], cgroup_version[8], data_root[512];
	char cdi_folders[512]; /* where it finds devices, with colons between; empty without CDI */
	uint32_t cpus, remapped_uid, remapped_gid;
	enum disk_quota disk_quota;
	bool rootless, remapped, limits_memory, limits_swap, limits_cpu, limits_pids;
	bool selinux, no_firewall;
};
