/*
 * For the broker, its helpers and the guest. A listing holds whatever names are there, so the
 * caller checks each before it acts on one.
 */
#include "common/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

int directory_list(struct arena *arena, int directory, strings *names)
{
	OWNED_FD int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char buffer[8192] __attribute__((aligned(8)));
	ssize_t size = -1;

	*names = (strings){ 0 };
	while (fd >= 0 && (size = getdents64(fd, buffer, sizeof buffer)) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(buffer + at);

			if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
				strings_add(arena, names, arena_string(arena, entry->d_name));
			at += entry->d_reclen;
		}
	}
	if (size < 0)
		return -errno;
	strings_sort(*names);
	return 0;
}

int directory_replace_file(int directory, const char *name, const void *data, size_t size,
			   unsigned mode, bool sync)
{
	char temporary[PATH_MAX];

	snprintf(temporary, sizeof temporary, "%s.new", name);
	unlinkat(directory, temporary, 0);

	OWNED_FD int fd =
		openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd >= 0 && fd_write_all(fd, data, size) == 0 && (!sync || fsync(fd) == 0) &&
	    renameat(directory, temporary, directory, name) == 0 &&
	    (!sync || fsync(directory) == 0))
		return 0;

	int r = -errno;

	unlinkat(directory, temporary, 0);
	return r;
}

int directory_make(const char *path, mode_t mode)
{
	OWNED_ARENA struct arena arena = { 0 };

	for (size_t end = 0; path[end];) {
		end += 1 + strcspn(path + end + 1, "/");

		const char *prefix = arena_copy(&arena, path, end);

		if (access(prefix, F_OK) < 0 && mkdir(prefix, mode) < 0 && errno != EEXIST)
			return -errno;
	}
	return 0;
}
