/* A new sandbox's mounts, pinned by the mounter in a staging area until the container runs. */
#pragma once

#include "broker/sandbox/launch.h"
#include "ipc/mounter.h"

/* Fills in `launch->binds`. */
MUST_USE bool mounts_stage(struct launch *launch);
/* Once the container runs. */
MUST_USE bool mounts_reveal(struct launch *launch);
/* After that. Lets the sandbox's guard see which files the sandbox writes, where the kernel can. */
MUST_USE bool mounts_observe(struct launch *launch);
/* Whether they could be staged now, and would be as the spare has them. */
MUST_USE bool mounts_check(struct launch *launch, const struct sandbox *spare);

/* mount_failures.c: puts the mounter's failure in words, and returns false. */
bool mounts_explain_failure(const char *source, const struct mounter_reply *reply,
			    struct problem *problem);
/* Whether a running sandbox's mount of the host's is still what lies at its source. */
MUST_USE bool mounts_find_again(const struct caller *owner, const struct mount *mount);
