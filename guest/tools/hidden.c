/*
 * A sandbox's tmpfs would hide what a build has put in /run or /tmp, such as a server's directory.
 * So the build keeps a copy in the image, from which each sandbox fills them, as far as it may.
 */
#include "common/directory.h"
#include "common/path.h"
#include "common/text.h"
#include "guest/guest.h"
#include "ipc/builtin.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define COPIES GUEST_DIR "/hidden"
/* Of each place, since every start of a sandbox pays for it. */
#define ROOM (4 * MIB)
#define LEAST_COST (4 * KIB)
#define MAX_DEPTH 32
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static const struct pair places[] = { { "/run", COPIES "/run" },
				      { "/tmp", COPIES "/tmp" },
				      { "/var/tmp", COPIES "/var-tmp" } };

struct copying {
	uint64_t room;
	dev_t device; /* a directory on another is a mount */
	bool is_whole;
};

static void copy_entries(struct copying *copying, int from, int to, int depth);

/* It replaces nothing, and enters only the directories that it has made. */
static bool copy_entry(struct copying *copying, int from, int to, const char *name,
		       const struct stat *st, int depth)
{
	char link[PATH_MAX] = "";

	if (S_ISLNK(st->st_mode))
		return readlinkat(from, name, link, sizeof link - 1) > 0 &&
		       symlinkat(link, to, name) == 0;

	OWNED_FD int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	OWNED_FD int copy = -1;

	if (S_ISDIR(st->st_mode) && mkdirat(to, name, 0700) == 0) {
		copy = openat(to, name, DIRECTORY_FLAGS);
		copy_entries(copying, source, copy, depth + 1);
	} else if (S_ISREG(st->st_mode) && source >= 0) {
		copy = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		copying->is_whole &=
			sendfile(copy, source, NULL, (size_t)st->st_size) == st->st_size;
	}
	return fchmod(copy, st->st_mode & 01777) == 0;
}

static void copy_entries(struct copying *copying, int from, int to, int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	strings names = { 0 };
	struct stat st;

	copying->is_whole &= depth < MAX_DEPTH && directory_list(&arena, from, &names) == 0;
	EACH(name, names) {
		if (fstatat(from, *name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !(S_ISDIR(st.st_mode) ? st.st_dev == copying->device
					  : S_ISREG(st.st_mode) || S_ISLNK(st.st_mode)))
			continue;

		const uint64_t cost = LEAST_COST + (S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0);

		if (cost > copying->room) {
			copying->is_whole = false;
			continue;
		}
		copying->room -= cost;
		if (copy_entry(copying, from, to, *name, &st, depth))
			(void)!fchownat(to, *name, st.st_uid, st.st_gid, AT_SYMLINK_NOFOLLOW);
		else
			copying->is_whole = false;
	}
}

/* Returns whether all of it came along. */
static bool copy_place(const char *from, const char *to)
{
	OWNED_FD int source = open(from, DIRECTORY_FLAGS);
	OWNED_FD int target = open(to, DIRECTORY_FLAGS);
	struct stat st;

	if (fstat(source, &st) < 0)
		return true;

	struct copying copying = { ROOM, st.st_dev, true };

	copy_entries(&copying, source, target, 0);
	return copying.is_whole;
}

/* Whether the user has mounted something there, or above it. */
static bool meets_a_mount(const char *place)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = open(GUEST_RUN_DIR "/" GUEST_MOUNTS_FILE, O_RDONLY | O_CLOEXEC);
	char *rest = arena_read(&arena, fd, MIB, &(size_t){ 0 });

	for (char *line; (line = strsep(&rest, "\n")) && strchr(line, '/');)
		if (path_within(place, strchr(line, '/')))
			return true;
	return false;
}

int hidden_keep_main(void)
{
	for (const struct pair *place = places; place < places + ARRAY_LEN(places); place++) {
		if (trees_is_mount(place->name))
			continue;
		trees_remove(place->value);
		directory_make(place->value, 0755);
		if (!copy_place(place->name, place->value))
			text_say("warning: a sandbox has a tmpfs at %s, and finds there only 4 MiB "
				 "or 1,000 of these files; put those that it needs elsewhere",
				 place->name);
		rmdir(place->value);
	}
	rmdir(COPIES);
	return 0;
}

void hidden_restore(void)
{
	struct statfs fs;

	if (access(COPIES, F_OK) < 0)
		return;
	for (const struct pair *place = places; place < places + ARRAY_LEN(places); place++)
		if (statfs(place->name, &fs) == 0 && fs.f_type == TMPFS_MAGIC &&
		    trees_is_mount(place->name) && !meets_a_mount(place->name))
			copy_place(place->value, place->name);
}
