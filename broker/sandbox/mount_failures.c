/* The words for each step at which the mounter can fail. */
#include "broker/sandbox/mounts.h"
#include "ipc/mounter.h"

static const struct {
	enum error code;
	const char *cause, *remedy;
	bool has_errno;
} failures[STEP_COUNT] = {
	[STEP_REQUEST] = { ERROR_MOUNT_FAILED, "the mounter gave no answer",
			   "check that its file system responds", false },
	[STEP_OPEN] = { ERROR_MOUNT_UNREACHABLE, "you cannot reach it without a symlink",
			"check the path and its permissions", true },
	[STEP_SAME_FILE] = { ERROR_MOUNT_CHANGED, "the broker sees another file there than you do",
			     "try again, or use a path outside a private /tmp", false },
	[STEP_OWNER] = { ERROR_MOUNT_NOT_ALLOWED, "the socket is not yours", "use one of your own",
			 false },
	[STEP_FILE_SYSTEM] = { ERROR_MOUNT_FORBIDDEN, "it is on FUSE or a kernel file system",
			       "copy the files to an ordinary one", false },
	[STEP_SUBMOUNTS] = { ERROR_MOUNT_HAS_SUBMOUNTS, "something else is mounted beneath it",
			     "mount the parts one by one", false },
	[STEP_ID_MAP] = { ERROR_ROOT_UNAVAILABLE, "its file system cannot be ID-mapped",
			  "use --user caller, or a local file system", true },
	[STEP_MOUNT_POINT] = { ERROR_BAD_MOUNT,
			       "its mount point cannot be made in the mount above it",
			       "make it there yourself, of the same kind and through no symlink",
			       true },
	[STEP_ATTACH] = { ERROR_MOUNT_FAILED, "the kernel refused",
			  "tell the administrator; mounts need Linux 5.12", true },
};

bool mounts_explain_failure(const char *source, const struct mounter_reply *reply,
			    struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	__auto_type failure =
		&failures[reply->failed_step < STEP_COUNT ? reply->failed_step : STEP_REQUEST];

	return problem_fail(
		problem, failure->code, "cannot mount %s: %s%s; %s", source, failure->cause,
		failure->has_errno ? arena_format(&arena, " (%s)", strerror(reply->error)) : "",
		failure->remedy);
}
