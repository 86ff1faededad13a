/*
 * Has a frozen sandbox inspected before it is saved, and keeps its files still.
 *
 * A process outside, which was passed one of its directories, is not frozen. It could change them
 * after the inspection, or swap in a symlink while the engine reads the tree as root. Such a
 * descriptor is on the sandbox's own root mount, which is therefore made read-only for the while.
 *
 * A mounter can be killed meanwhile, as in a restart of the service. So each hold has a note in the
 * staging directory, by which the next mounter ends it. If only its child dies, the broker has
 * another end it.
 *
 * Root owns the sandbox's user namespace, and so needs no capability to join it.
 */
#include "common/mount_api.h"
#include "helpers/mounter/mounter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#define NOTE_PREFIX "held-"
/* In /proc/PID/stat, counted from the program's name. */
#define START_TIME_FIELD 20

/* The sandbox that this process is dealing with. */
static struct {
	int root, users, mounts;
	char note[PATH_MAX];
	bool is_held;
} sandbox;

static int open_of(uint32_t pid, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

/* With its start time, since the number alone may go to another process. */
static bool name_the_note(const char *staging, uint32_t pid)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = open_of(pid, "stat", O_RDONLY);
	const char *text = fd < 0 ? NULL : arena_read(&arena, fd, 4 * KIB, &(size_t){ 0 });
	const char *field = text ? strrchr(text, ')') : NULL;

	for (int i = 0; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field) {
		errno = ESRCH;
		return false;
	}
	snprintf(sandbox.note, sizeof sandbox.note, "%s/" NOTE_PREFIX "%u-%llu", staging, pid,
		 strtoull(field, NULL, 10));
	return true;
}

static bool open_sandbox(const char *staging, uint32_t pid)
{
	sandbox.root = open_of(pid, "root", O_PATH | O_DIRECTORY);
	sandbox.users = open_of(pid, "ns/user", O_RDONLY);
	sandbox.mounts = open_of(pid, "ns/mnt", O_RDONLY);
	return sandbox.root >= 0 && sandbox.users >= 0 && sandbox.mounts >= 0 &&
	       name_the_note(staging, pid);
}

/* Returns 0 or an errno. There is no way back from a namespace, so a child goes there. */
static int in_its_namespace(int (*work)(void *argument), void *argument)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		alarm(STEP_SECONDS - 1);
		_exit(setns(sandbox.users, CLONE_NEWUSER) < 0 ? errno : work(argument));
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : ETIMEDOUT;
}

/* A mount is changed only from its own namespace. */
static int change_root_mount(void *change)
{
	return setns(sandbox.mounts, CLONE_NEWNS) < 0 ||
			       mount_setattr(sandbox.root, "", AT_EMPTY_PATH, change,
					     sizeof(struct mount_attr)) < 0
		       ? errno
		       : 0;
}

static int hold_read_only(void)
{
	struct statfs fs;

	if (fstatfs(sandbox.root, &fs) < 0)
		return errno;
	/*
	 * A root that was read-only from the start must stay so. A killed child's hold becomes
	 * ours.
	 */
	if (fs.f_flags & ST_RDONLY) {
		sandbox.is_held = faccessat(AT_FDCWD, sandbox.note, F_OK, AT_EACCESS) == 0;
		return 0;
	}
	if (mkdirat(AT_FDCWD, sandbox.note, 0700) < 0 && errno != EEXIST)
		return errno;

	int error = in_its_namespace(change_root_mount,
				     &(struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY });

	sandbox.is_held = !error;
	if (error)
		unlinkat(AT_FDCWD, sandbox.note, AT_REMOVEDIR);
	return error;
}

bool saving_holds(void)
{
	return sandbox.is_held;
}

void saving_release(void)
{
	if (!sandbox.is_held)
		return;
	in_its_namespace(change_root_mount, &(struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY });
	unlinkat(AT_FDCWD, sandbox.note, AT_REMOVEDIR);
	sandbox.is_held = false;
}

void saving_release_noted(const char *staging, const char *name)
{
	const char *pid = text_after(name, NOTE_PREFIX);

	if (!pid)
		return;
	sandbox.is_held = open_sandbox(staging, (uint32_t)strtoul(pid, NULL, 10)) &&
			  streq(strrchr(sandbox.note, '/') + 1, name);
	saving_release();
	fd_drop(&sandbox.root);
	fd_drop(&sandbox.users);
	fd_drop(&sandbox.mounts);
}

/* In memory that the child shares. */
struct inspection {
	int64_t since;
	uint64_t size;
	char complaint[256];
};

static int inspect(void *shared)
{
	struct inspection *inspection = shared;

	snprintf(inspection->complaint, sizeof inspection->complaint, "%s",
		 inspection_complaint(sandbox.root, inspection->since, &inspection->size));
	return 0;
}

enum mounter_step saving_check(const char *staging, const struct mounter_request *request,
			       struct mounter_reply *reply)
{
	struct inspection *inspection = mmap(NULL, sizeof *inspection, PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (inspection == MAP_FAILED)
		return STEP_REQUEST;
	inspection->since = request->since;

	int error = !open_sandbox(staging, request->pid) ? errno
		    : request->read_only		 ? hold_read_only()
							 : 0;

	if (!error)
		error = in_its_namespace(inspect, inspection);
	if (error == EBUSY)
		snprintf(reply->path, sizeof reply->path,
			 "it has mounts, and a file outside them and the tmpfs is open for "
			 "writing; end the program that has it open");
	else if (error == ETIMEDOUT)
		snprintf(reply->path, sizeof reply->path,
			 "its files took too long to count; try again, or remove some");
	else if (error)
		snprintf(reply->path, sizeof reply->path,
			 "its files cannot be checked (%s); tell the administrator",
			 strerror(error));
	else
		snprintf(reply->path, sizeof reply->path, "%.255s", inspection->complaint);
	reply->size = inspection->size;
	return *reply->path ? STEP_OPEN : STEP_DONE;
}
