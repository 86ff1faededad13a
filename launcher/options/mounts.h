/* Turns the mount options into canonical paths, pinned to the files that we saw. */
#pragma once

#include "ipc/launcher.h"

struct mount_options {
	strings volumes, credential_files, sockets;
	mount_list binds; /* of --mount, whose paths may hold any character; also its volumes */
	const char *workspace, *workspace_root;
	const char *draft; /* takes the place of `cwd` */
	bool renews_draft; /* unless it has something that the checkout lacks; no sandbox uses it */
	bool cwd;
	bool names_are_volumes; /* even where the profile has none */
	bool dry_run;		/* makes no directory */
};

/* Where SRC:DST[:ro] goes, or "" if it cannot be read. */
const char *volume_target(const char *volume);

/* For a mount of the host's, whose source may have been replaced since it was last looked at. */
void mount_pin(struct mount *mount, bool may_be_missing);

/* Adds to its spec. `profile` is NULL where the request will be denied anyway. */
void mounts_resolve(const struct mount_options *options, const struct view *view,
		    const struct profile *profile, struct request *request);
