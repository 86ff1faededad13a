/* Turns the mount options into canonical paths, pinned to the files that we saw. */
#pragma once

#include "ipc/launcher.h"

struct mount_options {
	strings volumes, credential_files, sockets;
	LIST(struct mount) binds; /* of --mount, whose paths may hold any character */
	const char *workspace, *workspace_root;
	bool cwd;
	bool dry_run; /* makes no directory */
};

/* Where SRC:DST[:ro] goes, or "" if it cannot be read. */
const char *volume_target(const char *volume);

/* Adds to its spec. `profile` is NULL where the request will be denied anyway. */
void mounts_resolve(const struct mount_options *options, const struct view *view,
		    const struct profile *profile, struct request *request);
