/* The mounter's parts. Steps answer with the one that failed, and leave its cause in errno. */
#pragma once

#include "ipc/mounter.h"

#include <sys/uio.h>

#define STEP_SECONDS 10

/* source.c: the caller's side of a mount. */
MUST_USE bool ids_assume(uid_t uid, gid_t gid);
MUST_USE bool ids_assume_caller(const struct mounter_request *request);
/* As the caller is known through a staged mount, which may be ID-mapped. */
MUST_USE bool ids_assume_inside(const struct mounter_request *request);
void ids_resume_root(void);
enum mounter_step source_clone(const char *storage, const struct mounter_request *request,
			       int *tree, uint8_t *restrictions);
/* The same checks, with no clone. */
enum mounter_step source_check(const struct mounter_request *request, uint8_t *restrictions);
bool source_has_submounts(const char *source, int attached_tree); /* which may be -1 */
int source_open_mount_point(const struct mounter_request *request, int parent_tree,
			    bool parent_is_stored, const char *below_parent);
/* With O_PATH, through no symlink. `resolve` adds to openat2's restrictions. */
int source_open_exactly(int directory, const char *path, uint32_t type, uint64_t resolve);

/* staging.c: one area for each child, named after it. */
enum mounter_step staging_add(const char *root, const char *storage,
			      const struct mounter_request *request, struct mounter_reply *reply);
enum mounter_step staging_begin_anew(void);
/* `text` has `request->size` bytes. */
enum mounter_step staging_cover(const struct mounter_request *request, const char *text);
enum mounter_step staging_reveal(void);
void staging_remove(const char *root, const char *name);

/* observing.c: marks a sandbox's mount. Returns the fanotify group, which stays open; or -1. */
int observing_add(const struct mounter_request *request, int mount);

/* logs.c */
enum mounter_step logs_offer(const char *path, uid_t broker, gid_t auditors);

/* hiding.c */
enum mounter_step hiding_check(const struct mounter_request *request, char *exposed);

/* saving.c */
enum mounter_step saving_check(const char *staging, const struct mounter_request *request,
			       struct mounter_reply *reply);
/* Whether the sandbox is held read-only, which it is until the release. */
bool saving_holds(void);
void saving_release(void);
/* If that entry of the staging directory is the note of an earlier mounter's hold. */
void saving_release_noted(const char *staging, const char *name);

/* inspection.c: empty, or why it may not be saved. `size` is of what has changed `since`. */
const char *inspection_complaint(int root, int64_t since, uint64_t *size);

/* roots_files.c. The paths are those that the mounter was started with. */
struct roots_files {
	const char *policy, *logins, *state_dir, *log_dir;
	gid_t broker_gid;
};

/* Leaves the file in `text`, or else the path at fault in the reply. */
enum mounter_step roots_files_read(const struct roots_files *files,
				   const struct mounter_request *request,
				   struct mounter_reply *reply, struct iovec *text);
