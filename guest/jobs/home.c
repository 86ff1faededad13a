/*
 * The tmpfs of a remapped sandbox are its root's, so another user could write nowhere but in /tmp.
 * All of this is a convenience: without CAP_CHOWN it does nothing.
 */
#include "common/directory.h"
#include "common/path.h"
#include "guest/guest.h"
#include "ipc/builtin.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define ROOTS_HOME "/root"
#define WORKSPACE "/workspace"

static void give(const char *path, const struct account *account)
{
	(void)!lchown(path, account->uid, account->gid);
}

void home_make_directory(const char *path, mode_t mode, const struct account *account)
{
	if (access(path, F_OK) == 0)
		return;
	if (directory_make(path, 0755) == 0) {
		chmod(path, mode);
		if (account)
			give(path, account);
	} else if (account) {
		/* In a mount, only that user can make anything. */
		setfsgid(account->gid);
		setfsuid(account->uid);
		directory_make(path, mode);
		setfsuid(getuid());
		setfsgid(getgid());
	}
}

/* The launcher puts a workspace's home and credential files there, whoever runs. */
static bool give_the_way_to_mounts(struct arena *arena, const struct account *account)
{
	OWNED_FD int fd = open(GUEST_RUN_DIR "/" GUEST_MOUNTS_FILE, O_RDONLY | O_CLOEXEC);
	char *rest = arena_read(arena, fd, MIB, &(size_t){ 0 });
	strings targets = { 0 };

	for (char *line; (line = strsep(&rest, "\n")) && strchr(line, '/');)
		if (path_within(strchr(line, '/'), ROOTS_HOME))
			strings_add(arena, &targets, strchr(line, '/'));
	EACH(target, targets) {
		for (const char *slash = *target; (slash = strchr(slash + 1, '/'));) {
			const char *above = arena_copy(arena, *target, (size_t)(slash - *target));

			if (strings_have(targets, above))
				break;
			give(above, account);
		}
	}
	return targets.n > 0;
}

static bool is_empty(struct arena *arena, const char *path)
{
	OWNED_FD int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	strings names;

	return fstat(fd, &st) == 0 && st.st_uid == getuid() &&
	       directory_list(arena, fd, &names) == 0 && !names.n;
}

static bool is_tmpfs(const char *path)
{
	struct statfs fs;

	return statfs(path, &fs) == 0 && fs.f_type == TMPFS_MAGIC;
}

const char *home_prepare(struct arena *arena, const struct account *account, const char *home)
{
	if (is_tmpfs(WORKSPACE) || is_empty(arena, WORKSPACE))
		give(WORKSPACE, account);
	if (give_the_way_to_mounts(arena, account))
		return ROOTS_HOME;
	/* One that is not root's is the image's ENV. */
	return streq(home, ROOTS_HOME) ? account->home : home;
}
