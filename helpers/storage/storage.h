/*
 * gangway-storage's parts. Each question has a process of its own, which works in its owner's
 * directory under a lock. So a failure just ends that process, with an answer that says why.
 */
#pragma once

#include "common/mountinfo.h"
#include "ipc/storage.h"

#include <sys/stat.h>

/* main.c */
extern struct arena *const memory;
#define format(...) arena_format(memory, __VA_ARGS__)

/* Answers that we cannot do `what`, with errno. */
_Noreturn void give_up(const char *what);

static inline void need(bool is_met, const char *what)
{
	if (!is_met)
		give_up(what);
}

/* Lets the owner's other questions go on. */
void unlock(void);

/* programs.c */
struct program {
	const char *const *argv;
	int output;	 /* its stdout, unless 0 */
	int users;	 /* a user namespace for it to join, unless 0 */
	bool is_another; /* it runs as `id`, and not as we do */
	uint32_t id;
};

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Its exit status. It inherits each descriptor that is not marked to be closed. */
int program_run(struct program program);

/* disks.c. A disk NAME is the file NAME.img, and is mounted on the directory NAME. */
bool disk_exists(const char *name);
void disk_make(const char *name, uint64_t size);
/* Unless it is mounted already. With `alone`, it first waits until nothing else has it. */
void disk_mount(const char *name, bool alone);
void disk_unmount(const char *name);
/* Of one that is mounted. Returns the bytes that are free. */
uint64_t disk_resize(const char *name, uint64_t size);
/* False, with errno, if a process still has a file on it open. */
MUST_USE bool disk_remove(const char *name);

/* sandbox.c: enters the mount namespace of the process with this pidfd, and returns its mounts. */
mount_table sandbox_enter(int process, const char *short_id);
/* The user namespace of the one that we are in. */
int sandbox_users(void);
void sandbox_leave(void);
/* Goes on to a private copy of the mounts that the engine sees. `pid` is that of `process`. */
void sandbox_visit_engine(int process, uint32_t pid);

/* carry.c */
struct carried {
	const struct mount_entry *entry;
	struct stat st;
	int point;    /* in the new root */
	int tree;     /* -1 for a tmpfs that gives way to the disk */
	bool no_exec; /* of such a tmpfs */
};
typedef LIST(struct carried) carried_list;

/* A detached copy of the mounts at a path that has no symlink. */
int tree_clone(const char *path);
/* Sets MOUNT_ATTR flags, and ends propagation. */
void tree_restrict(int tree, uint64_t flags);
void tree_attach(int tree, int point);
/* These go in this order. `places` are the tmpfs that give way. */
carried_list carry_gather(mount_table table, strings places);
/* Attaches what holds the new root, and makes that the working directory. */
void carry_set_down(int tree);
void carry_over(carried_list all, int root, bool is_read_only);

/* volumes.c */
uint64_t volumes_open(uint64_t size);
bool volume_begin(const char *name);
void volume_fill(const struct fill_question *question, int process);
uint64_t volume_measure(const char *name);
void volume_remove(const char *name);

/* overlay.c */
void overlay_attach(const struct attach_question *question, int process);

/* owners.c: false if the kernel cannot map the ids on the engine's storage. */
bool owners_unshift(const struct owners_question *question, int process);
