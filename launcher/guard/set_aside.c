#include "launcher/guard/set_aside.h"

#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium/randombytes.h>
#include <stdio.h>

#define TRIES 8

static int make(int directory, const char *name, const struct replacement *replacement)
{
	if (S_ISLNK(replacement->mode))
		return symlinkat(replacement->text, directory, name);

	OWNED_FD int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -1;
	if (fd_write_all(fd, replacement->text, replacement->size) == 0)
		return fchmod(fd, replacement->mode & ACCESSPERMS);
	unlinkat(directory, name, 0);
	return -1;
}

/* NFS has no flags for a rename. */
static int move(int directory, const char *from, const char *to)
{
	struct stat st;

	if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EINVAL)
		return -1;
	errno = EEXIST;
	return fstatat(directory, to, &st, AT_SYMLINK_NOFOLLOW) == 0
		       ? -1
		       : renameat(directory, from, directory, to);
}

/*
 * In one step where that can be done, so that a git which is running never finds its config gone.
 */
static int swap(int directory, const char *name, const char *aside,
		const struct replacement *replacement)
{
	if (replacement && make(directory, aside, replacement) == 0) {
		if (renameat2(directory, name, directory, aside, RENAME_EXCHANGE) == 0)
			return 0;
		unlinkat(directory, aside, 0);
	}
	if (move(directory, name, aside) < 0)
		return -1;
	if (replacement && make(directory, name, replacement) < 0)
		report_note("your earlier %s could not be put back (%s)", name, strerror(errno));
	return 0;
}

/* Under its new name too, a symlink would still lead somewhere, and a hook could still be run. */
static void disarm(struct arena *arena, int directory, const char *name)
{
	OWNED_FD int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char target[PATH_MAX];
	ssize_t length = readlinkat(fd, "", target, sizeof target);
	struct stat st;

	if (length >= 0 && unlinkat(directory, name, 0) == 0)
		make(directory, name, &(struct replacement){ target, (size_t)length, 0644 });
	else if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
		chmod(path_of_descriptor(arena, fd), st.st_mode & DEFFILEMODE);
}

bool set_aside(const char *path, const struct replacement *replacement)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *parent = path_parent(&arena, path), *name = basename(path);
	const char *aside = arena_format(&arena, "%.200s" SET_ASIDE, name);
	OWNED_FD int directory = path_open(parent);

	for (int tries = 0; swap(directory, name, aside, replacement) < 0; tries++) {
		/* It has moved on, and is judged where it is now. */
		if (errno == ENOENT || directory < 0)
			return true;
		if (tries == TRIES) {
			report_note("the sandbox wrote %s, which can start a program on the host, "
				    "and it could not be set aside (%s); remove it before you use "
				    "this folder [guard-failed]",
				    path, strerror(errno));
			return false;
		}
		if (errno == EACCES)
			path_unlock(parent, 0);
		else
			aside = arena_format(&arena, "%.200s.%08x" SET_ASIDE, name,
					     randombytes_random());
	}
	disarm(&arena, directory, aside);
	report_action(path, path_join(&arena, parent, aside));
	report_note("set aside the sandbox's %s as %s, since it can start a program on the host%s; "
		    "to use it, read it and then copy it back on the host, with chmod +x for a "
		    "hook [set-aside]",
		    path, aside, replacement ? ", and put the earlier one back" : "");
	return true;
}
