/*
 * Writes a path's files as a stream, for an archive. It runs as a command, with a command's rights.
 */
#include "common/directory.h"
#include "guest/guest.h"
#include "transfer/layer.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_DEPTH 256

static struct problem problem;
static const struct layer_writer writer = { STDOUT_FILENO, .problem = &problem };

static void put(enum layer_kind kind, const struct stat *st, const char *path, const char *link,
		int content)
{
	const struct layer_item item = {
		kind,	      st->st_mode,
		st->st_uid,   st->st_gid,
		st->st_mtime, kind == LAYER_TREE || content >= 0 ? (uint64_t)st->st_size : 0,
		path,	      link
	};

	if (!layer_write(&writer, item, content))
		errx(1, "%s", problem.message);
}

/* Docker's archives have these empty too, since they are mounted over the container's files. */
static bool is_left_empty(const struct stat *st)
{
	static const char *const places[] = { "/proc", "/sys", "/dev", GUEST_DIR };
	struct stat place;

	for (size_t i = 0; i < ARRAY_LEN(places); i++)
		if (stat(places[i], &place) == 0 && place.st_dev == st->st_dev &&
		    place.st_ino == st->st_ino)
			return true;
	return false;
}

static void walk(int parent, const char *name, const char *path, int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *shown = depth ? path + 1 : name;
	strings names = { 0 };
	struct stat st;

	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		err(1, "cannot read %s", shown);
	if (S_ISLNK(st.st_mode) || S_ISFIFO(st.st_mode)) {
		char *link = arena_alloc(&arena, PATH_MAX);

		if (S_ISLNK(st.st_mode) && readlinkat(parent, name, link, PATH_MAX - 1) < 0)
			err(1, "cannot read %s", shown);
		put(LAYER_MEMBER, &st, path, link, -1);
	}
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return;

	OWNED_FD int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || (S_ISDIR(st.st_mode) && !(depth && is_left_empty(&st)) &&
		       (errno = depth > MAX_DEPTH ? ELOOP : -directory_list(&arena, fd, &names))))
		err(1, "cannot read %s", shown);
	put(LAYER_MEMBER, &st, path, "", S_ISREG(st.st_mode) ? fd : -1);
	EACH(entry, names)
		walk(fd, *entry, arena_format(&arena, "%s/%s", path, *entry), depth + 1);
}

int export_main(const char *path, bool with_contents)
{
	char target[PATH_MAX] = "";
	struct stat st;

	if (lstat(path, &st) < 0)
		err(errno == ENOENT    ? PATH_IS_MISSING
		    : errno == ENOTDIR ? PATH_IS_NO_DIRECTORY
				       : 1,
		    "cannot read %s", path);
	/* Of a link that leads nowhere, this leaves the path as far as it got. */
	if (S_ISLNK(st.st_mode))
		(void)!realpath(path, target);
	put(LAYER_TREE, &st, "", target, -1);
	if (with_contents)
		walk(AT_FDCWD, path, "", 0);
	put(LAYER_END, &(struct stat){ 0 }, "", "", -1);
	return 0;
}
