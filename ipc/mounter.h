/*
 * What the broker and the mounter say to each other, in fixed sizes. Each channel gets a child and
 * a staging area of its own. Whatever it staged is unmounted when the channel closes.
 */
#pragma once

#include "model/spec.h"

#include <limits.h>

enum mounter_operation {
	MOUNTER_STAGE,
	MOUNTER_RESTAGE, /* forgets all that is staged `hidden` but the stand-ins, to stage it anew
			  */
	MOUNTER_COVER,	 /* after all that are staged. With `has_text`, `size` bytes follow */
	MOUNTER_OBSERVE, /* with a descriptor of one mount, as the sandbox has it. The reply has a
			    fanotify group for all such mounts so far, unless one cannot be observed
			  */
	MOUNTER_REVEAL,	 /* puts what was staged `hidden` in place of its stand-in */
	MOUNTER_CHECK_SOURCE, /* succeeds if `source` could be staged */
	MOUNTER_CHECK_HIDDEN, /* succeeds if these ids cannot enter the directory `source` */
	MOUNTER_CHECK_FILES,  /* whether the sandbox of `pid` may be saved, or why not; with
				 `read_only`, it is held so until the channel closes */

	/* Each is of a file that only root can change. `size` bytes of it follow a reply. */
	MOUNTER_CHECK_POLICY, /* reads nothing */
	MOUNTER_READ_POLICY,
	MOUNTER_READ_LOGINS,
	MOUNTER_READ_SECRET, /* `source`, which none but root and the broker's group can read */
	MOUNTER_OPERATION_COUNT
};

struct mounter_request {
	uint32_t operation;
	uint32_t uid, gid, group_count, groups[MAX_GROUPS + 1];
	uint32_t mapped_uid, mapped_gid; /* what the caller's ids appear as; 0 for no ID map */
	uint32_t type, read_only, must_own, hidden, pid, has_text;
	uint32_t is_stored; /* `source` is a path within STORAGE_DIR, and all of a sandbox's ids are
			       mapped */
	uint64_t device, inode, size;
	int64_t since; /* when the sandbox was made */
	char source[PATH_MAX];
	char source_device[32]; /* "major:minor", if `source` is a path within that file system */
	char target[PATH_MAX];	/* in the sandbox; one that lies in an earlier mount is nested there
				 */
};

struct mounter_reply {
	uint32_t failed_step;
	int32_t error;
	uint8_t restrictions; /* ST_RDONLY and ST_NOEXEC, as a source has them on the host */
	char path[PATH_MAX];  /* what to give the engine, unless it is nested; or the path at fault
			       */
	uint64_t size; /* of a file that was read, or of what a sandbox has added to its image */
};

/* Where a request failed. broker/sandbox/mount_failures.c has the messages. */
enum mounter_step {
	STEP_DONE,
	STEP_REQUEST,
	STEP_OPEN,
	STEP_SAME_FILE,
	STEP_OWNER,
	STEP_FILE_SYSTEM,
	STEP_SUBMOUNTS,
	STEP_ID_MAP,
	STEP_MOUNT_POINT,
	STEP_ATTACH,
	STEP_COUNT
};
