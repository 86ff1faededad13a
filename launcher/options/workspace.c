#include "launcher/options/workspace.h"

#include "common/directory.h"
#include "common/hash.h"
#include "launcher/base/index.h"
#include "launcher/base/launcher.h"
#include "launcher/base/removal.h"
#include "policy/names.h"
#include "policy/path_pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define PLAIN_LENGTH 64
#define MOST_DEPTH 500
#define HASHED_MARK "--"

const char *workspace_root(const struct profile *profile, const struct caller *caller,
			   const char *chosen)
{
	const char *root = chosen ? launcher_expand_home(chosen)
				  : path_expand(memory, profile->workspace_root, caller);

	if (!root)
		die(ERROR_WORKSPACE_FAILED,
		    "%s names no place for your account; ask the administrator to set "
		    "workspace_root",
		    profile->workspace_root);
	return root;
}

const char *workspace_name(const char *id)
{
	char hash[HASH_TEXT_SIZE], *hint = arena_copy(memory, id, strnlen(id, 24));

	/* Only hashed names hold the mark, so no plain ID can spell one. */
	if (name_fits_sandbox(id) && strlen(id) <= PLAIN_LENGTH && !strstr(id, HASHED_MARK))
		return id;
	for (char *at = hint; *at; at++)
		if (!strchr(LETTERS DIGITS, *at))
			*at = at == hint ? 'x' : '_';
	hash_text(id, strlen(id), hash);
	return format("%s" HASHED_MARK "%.32s", hint, hash_digits(hash));
}

const char *workspace_directory(const char *root, const char *id)
{
	if (!*id)
		die(ERROR_BAD_USAGE, "a workspace's ID cannot be empty; give any other text");
	return format("%s/%s", root, workspace_name(id));
}

void workspace_create(const char *directory, const char *id)
{
	const char *temporary = format("%s/id.%d", directory, getpid());
	int r = directory_make(format("%s/workspace", directory), 0700);
	struct stat st;

	if (r == 0)
		r = directory_make(format("%s/home", directory), 0700);
	if (r == 0 && (stat(directory, &st) < 0 || st.st_uid != geteuid()))
		r = -EPERM;
	if (r == 0 && !workspace_id(directory)) {
		OWNED_FD int fd = open(temporary,
				       O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd < 0 || fd_write_all(fd, id, strlen(id)) < 0 ||
		    rename(temporary, format("%s/id", directory)) < 0)
			r = -errno;
	}
	/* A sandbox that only reads has used it too. */
	utimensat(AT_FDCWD, format("%s/id", directory), NULL, AT_SYMLINK_NOFOLLOW);
	if (r < 0)
		die(ERROR_WORKSPACE_FAILED,
		    "cannot make %s your own: %s; check the directories above it", directory,
		    strerror(-r));
}

const char *workspace_id(const char *directory)
{
	size_t size;
	const char *id = launcher_read_file(format("%s/id", directory), MIB, &size);

	return id && size && text_ends_with(directory, format("/%s", workspace_name(id))) ? id
											  : NULL;
}

/* No symlink is followed, and a file with several names counts once. */
static void measure(int parent, const char *name, struct index *linked, int depth,
		    struct workspace_use *use)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct stat st;
	strings names;

	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		use->partial |= errno != ENOENT;
		return;
	}
	/* An archive can bring a file from the future, which would keep its workspace for ever. */
	if (st.st_mtime <= (clock_wall() + DAY) / SECOND && st.st_mtime > use->last_used / SECOND)
		use->last_used = st.st_mtime * SECOND;

	bool *counted =
		!S_ISDIR(st.st_mode) && st.st_nlink > 1
			? index_entry(linked,
				      arena_format(&scratch, "%" PRIu64, (uint64_t)st.st_ino),
				      sizeof *counted)
			: NULL;

	use->size += counted && *counted ? 0 : (uint64_t)st.st_blocks * 512;
	if (counted)
		*counted = true;
	if (!S_ISDIR(st.st_mode))
		return;

	OWNED_FD int directory =
		openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (depth == MOST_DEPTH || directory < 0 ||
	    directory_list(&scratch, directory, &names) < 0) {
		use->partial = true;
		return;
	}
	EACH(entry, names)
		measure(directory, *entry, linked, depth + 1, use);
}

struct workspace_use workspace_measure(const char *directory)
{
	struct workspace_use use = { 0 };
	struct index linked = { 0 };

	/* Its owner may have moved it to another disk, and left a symlink. */
	measure(AT_FDCWD, format("%s/.", directory), &linked, 0, &use);
	index_free(&linked);
	return use;
}

void workspace_remove(const char *directory)
{
	/* The ID goes last, so that a workspace which is half removed is still listed. */
	if (!tree_remove(AT_FDCWD, format("%s/workspace", directory)) ||
	    !tree_remove(AT_FDCWD, format("%s/home", directory)) ||
	    !tree_remove(AT_FDCWD, directory))
		die(ERROR_WORKSPACE_FAILED, "cannot remove all of %s: %s; see what is left there",
		    directory, strerror(errno));
}
