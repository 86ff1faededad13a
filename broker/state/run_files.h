/* The run directory: what each sandbox sees of ours, notes, allocations, and the policy's copy. */
#pragma once

#include "common/wire.h"
#include "model/allocation.h"
#include "model/problem.h"

/* Each sandbox has a directory, which it sees read-only as GUEST_RUN_DIR. */
MUST_USE bool guest_dir_make(const char *short_id, pairs files, struct problem *problem);
MUST_USE bool guest_dir_write(const char *short_id, const char *name, struct bytes content,
			      struct problem *problem);
/*
 * A socket in it for the guest to dial, or -errno. `container` is NULL unless it has an allocation.
 */
int guest_dir_listen(const char *short_id, const char *container);
/* For a parent: the mount point of the API's server, and then the broker's socket, or -errno. */
MUST_USE bool guest_dir_make_api(const char *short_id, struct problem *problem);
int guest_dir_listen_for_children(const char *short_id);
/* In the order of the calls, and with no wait. A file that is not there stays away. */
void guest_dir_overwrite(const char *short_id, const char *name, const char *text);
/* Waits for those. */
void guest_dirs_flush(void);
bool guest_dir_remove(const char *short_id);
/* Returns 0 or -errno. */
MUST_USE int guest_dirs_list(struct arena *arena, strings *names);

/* Notes are short texts that outlast a broker, though not a boot. */

/* Before a short id: why that sandbox ended, while its record is not in the log yet. */
#define END_NOTE "end-"

void notes_write(const char *name, const char *text);
void notes_remove(const char *name);
/* NULL if there is none. */
const char *notes_read(struct arena *arena, const char *name);

MUST_USE bool allocations_read(struct arena *arena, allocations *all, struct problem *problem);
/* False if that cannot be told. */
bool allocations_lack(const char *id);

/* For `gangway policy show`. No decision rests on this copy. */
void run_files_publish_policy(struct bytes file);
