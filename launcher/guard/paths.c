#include "launcher/guard/paths.h"

#include "common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

#define DEEPEST_SEARCHED 3
#define NANOSECONDS 1000000000

struct spec guard_mounts;
const char *guard_home;
bool guard_is_off;

bool mount_is_searched(const struct mount *mount)
{
	return (mount->kind == MOUNT_BIND || mount->kind == MOUNT_WORKSPACE) &&
	       mount->type != TYPE_SOCKET;
}

bool mount_is_guarded(const struct mount *mount)
{
	return mount_is_searched(mount) && !mount->read_only && !guard_is_off;
}

const struct mount *path_guarded_by(const char *path)
{
	EACH(mount, guard_mounts.mounts)
		if (mount_is_guarded(mount) && path_within(path, mount->source))
			return mount;
	return NULL;
}

bool path_touches_guarded(const char *path)
{
	EACH(mount, guard_mounts.mounts)
		if (mount_is_guarded(mount) && paths_overlap(path, mount->source))
			return true;
	return false;
}

bool path_is_near_the_top(const char *directory)
{
	EACH(mount, guard_mounts.mounts) {
		const char *below =
			mount_is_searched(mount) ? path_within(directory, mount->source) : NULL;
		size_t depth = 0;

		for (const char *at = below; at && *at; at = strchr(at + 1, '/'))
			depth++;
		if (below && depth <= DEEPEST_SEARCHED && !strstr(below, "node_modules") &&
		    !strstr(below, ".git/objects"))
			return true;
	}
	return false;
}

const char *path_join(struct arena *arena, const char *directory, const char *name)
{
	return *name == '/'
		       ? name
		       : arena_format(arena, "%s/%s", streq(directory, "/") ? "" : directory, name);
}

const char *path_parent(struct arena *arena, const char *path)
{
	return dirname(arena_string(arena, path));
}

bool path_exists(const char *directory, const char *name)
{
	char path[PATH_MAX + NAME_MAX];
	struct stat st;

	snprintf(path, sizeof path, "%s/%s", directory, name);
	return lstat(path, &st) == 0;
}

int path_open(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

const char *path_of_descriptor(struct arena *arena, int fd)
{
	return arena_format(arena, "/proc/self/fd/%d", fd);
}

int path_reopen(int fd, bool insist)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *name = path_of_descriptor(&scratch, fd);
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	int opened = open(name, flags);
	struct stat st;

	if (opened < 0 && errno == EACCES && insist && fstat(fd, &st) == 0 &&
	    chmod(name, (st.st_mode & ALLPERMS) | S_IRUSR) == 0)
		opened = open(name, flags);
	return opened;
}

void path_unlock(const char *directory, int64_t since)
{
	OWNED_ARENA struct arena scratch = { 0 };

	if (!path_guarded_by(directory))
		return;
	path_unlock(path_parent(&scratch, directory), since);

	OWNED_FD int fd = path_open(directory);
	struct stat st;

	if (fstat(fd, &st) == 0 && S_ISDIR(st.st_mode) && (st.st_mode & S_IRWXU) != S_IRWXU &&
	    stat_changed(&st) >= since)
		chmod(path_of_descriptor(&scratch, fd), (st.st_mode & ALLPERMS) | S_IRWXU);
}

int64_t stat_changed(const struct stat *st)
{
	return st->st_ctim.tv_sec * NANOSECONDS + st->st_ctim.tv_nsec;
}

int64_t clock_of_files(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return now.tv_sec * NANOSECONDS + now.tv_nsec;
}
