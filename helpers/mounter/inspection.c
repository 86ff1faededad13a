/*
 * Whether a frozen sandbox's files may become an image, and what they would take. It runs in a
 * child that has joined the sandbox's user namespace, and so may read all of them.
 *
 * Before anything of ours runs in a container, the engine reads its account files as root, and the
 * runtime looks for our guest in it. A FIFO there would hang the engine, and a symlink could have
 * another program run in our place. The sandbox is hostile: no symlink is followed, and no mount
 * is entered.
 */
#include "common/directory.h"
#include "helpers/mounter/mounter.h"
#include "model/command.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>

/* The engine keeps all that it reads of an account file in memory. */
#define LARGEST_ACCOUNT_FILE MIB
/* What each file, directory or link costs at the least. */
#define BLOCK (4 * KIB)
/* Above any quota. Each file counts for no more, so no sum of sparse ones can wrap. */
#define FAR_TOO_MUCH (UINT64_C(1) << 60)
#define MAX_DEPTH 256

/* A mount there could hide anything. `text` gets what it holds. */
static bool is_plain_or_absent(int root, const char *path, struct arena *arena, struct iovec *text)
{
	OWNED_FD int place =
		source_open_exactly(root, path + 1, TYPE_FILE, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
	struct stat st;

	if (place < 0)
		return errno == ENOENT;
	if (fstat(place, &st) < 0 || !S_ISREG(st.st_mode))
		return false;

	OWNED_FD int fd = openat(root, path + 1, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	text->iov_base = arena_read(arena, fd, LARGEST_ACCOUNT_FILE, &text->iov_len);
	return text->iov_base != NULL;
}

/*
 * The engine takes the number of a caller's group for a name too, and would give the guest the
 * host's group on that line. It trims more than ASCII's blanks, so only a letter makes a name safe.
 */
static bool has_number_for_a_name(struct iovec groups)
{
	char *rest = groups.iov_base;

	/* A NUL would end our reading, and not the engine's. */
	if (rest && strlen(rest) != groups.iov_len)
		return true;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, ":");

		if (strpbrk(name, DIGITS) && !strpbrk(name, LETTERS))
			return true;
	}
	return false;
}

/* What lies under a mount is never a symlink. */
static bool has_no_symlink(int root, const char *path)
{
	OWNED_FD int fd = source_open_exactly(root, path + 1, TYPE_FILE, RESOLVE_BENEATH);

	return fd >= 0 || errno == ENOENT;
}

struct measuring {
	int64_t since;
	/* An overlay copies each directory above a change, so an older one holds none. */
	bool skips_older;
	uint64_t size;
};

static int64_t milliseconds(struct statx_timestamp time)
{
	return time.tv_sec * SECOND + time.tv_nsec / 1000000;
}

/*
 * A spare's container is older than its sandbox, and so are the directories that the runtime made
 * in it. An overlay's root tells when its own layer began. Without that, nothing is skipped.
 */
static struct measuring begin_measuring(int root, int64_t since)
{
	struct statfs fs;
	struct statx st;

	if (fstatfs(root, &fs) < 0 || fs.f_type != OVERLAYFS_SUPER_MAGIC ||
	    statx(root, "", AT_EMPTY_PATH, STATX_BTIME, &st) < 0 || !(st.stx_mask & STATX_BTIME))
		return (struct measuring){ since };
	return (struct measuring){ number_min(since, milliseconds(st.stx_btime)), true };
}

/*
 * The engine's own figure can fail or wrap, and counts no empty file. A sandbox cannot set the time
 * of a file's last change. A sparse file counts in full, as the engine will store it.
 */
static bool measure(struct measuring *measuring, int parent, const char *name, int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	strings names;
	struct statx st;

	if (depth > MAX_DEPTH || directory_list(&arena, fd, &names) < 0)
		return false;
	EACH(entry, names) {
		if (statx(fd, *entry, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
			  STATX_BASIC_STATS, &st) < 0)
			return false;
		if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
			continue;

		bool is_new = milliseconds(st.stx_ctime) >= measuring->since;
		/* Each hard link counts for its share of the file. */
		uint64_t bytes =
			S_ISREG(st.stx_mode) && st.stx_nlink ? st.stx_size / st.stx_nlink : 0;

		if (is_new && measuring->size < FAR_TOO_MUCH)
			measuring->size +=
				bytes < FAR_TOO_MUCH ? (bytes / BLOCK + 1) * BLOCK : FAR_TOO_MUCH;
		if (S_ISDIR(st.stx_mode) && (is_new || !measuring->skips_older) &&
		    !measure(measuring, fd, *entry, depth + 1))
			return false;
	}
	return true;
}

const char *inspection_complaint(int root, int64_t since, uint64_t *size)
{
	static const char *const ours[] = { GUEST_PROGRAM, GUEST_RUN_DIR, GUEST_DATA_MARKER };
	OWNED_ARENA struct arena arena = { 0 };
	struct iovec users = { 0 }, groups = { 0 };
	struct measuring measuring = begin_measuring(root, since);

	if (!is_plain_or_absent(root, "/etc/passwd", &arena, &users) ||
	    !is_plain_or_absent(root, "/etc/group", &arena, &groups))
		return "/etc/passwd and /etc/group must be plain files of at most 1 MiB, and no "
		       "symlinks or mounts; make them so, or remove them";
	if (has_number_for_a_name(groups))
		return "a group in /etc/group has a number for a name; give it a letter";
	for (size_t i = 0; i < ARRAY_LEN(ours); i++)
		if (!has_no_symlink(root, ours[i]))
			return GUEST_DIR " is Gangway's own, and has been changed; put it back";
	if (!measure(&measuring, root, ".", 0))
		return "its files cannot be measured; remove any directory that is over 256 deep";
	*size = measuring.size;
	return "";
}
