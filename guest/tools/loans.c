/*
 * RUN --mount, with no mount. Each loan has a numbered directory, in which two symlinks note its
 * target and the first directory that had to be made for that, beside what was there before.
 */
#include "common/directory.h"
#include "common/path.h"
#include "guest/guest.h"
#include "transfer/layer.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LOANS GUEST_DIR "/loans"
#define TARGET "target"
#define FIRST_MADE "made"
#define BEFORE "before"

static struct arena lasting;

static const char *file_of(size_t loan, const char *name)
{
	return arena_format(&lasting, LOANS "/%zu/%s", loan, name);
}

static size_t count_loans(void)
{
	size_t count = 0;

	while (access(file_of(count, ""), F_OK) == 0)
		count++;
	return count;
}

static const char *above(const char *path)
{
	return dirname(arena_string(&lasting, path));
}

/* Through symlinks, as far as it is there. `missing` gets the first part that is not. */
static const char *resolve(const char *path, const char **missing)
{
	char *real = arena_alloc(&lasting, PATH_MAX);

	if (realpath(path, real))
		return real;

	const char *directory = resolve(above(path), missing);
	const char *whole = arena_format(&lasting, "%s%s", streq(directory, "/") ? "" : directory,
					 strrchr(path, '/'));

	*missing = *missing ? *missing : whole;
	return whole;
}

static bool is_directory(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static void move(const char *from, const char *to)
{
	if (is_directory(from))
		trees_move(from, to);
	else if (rename(from, to) < 0 && errno != ENOENT)
		err(1, "cannot move %s, to mount there", from);
}

static void set_attributes(const char *path, const char *owner, const char *mode)
{
	const struct account account = placing_owner_named(owner);

	if (chown(path, account.uid, account.gid) < 0 ||
	    chmod(path, (mode_t)strtoul(mode, NULL, 8)) < 0)
		err(1, "cannot give %s its owner and mode", path);
}

/* The file is in memory, and the target only leads there, so the value is on no disk. */
static void lend_secret(size_t loan, const char *target, const char *variable)
{
	const char *path = arena_format(&lasting, GUEST_MEMORY_DIR "/%zu", loan),
		   *value = text_or_empty(getenv(variable));

	mkdir(GUEST_MEMORY_DIR, 0711);

	OWNED_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || (errno = -fd_write_all(fd, value, strlen(value))) ||
	    symlink(path, target) < 0)
		err(1, "cannot put a secret at %s", target);
}

/* Nothing can be moved out of a cache, and nothing there needs to be kept. */
static void clear_the_way(size_t loan, const char *target)
{
	struct stat ours, theirs;

	if (stat(LOANS, &ours) == 0 && stat(above(target), &theirs) == 0 &&
	    ours.st_dev != theirs.st_dev)
		trees_remove(target);
	else
		move(target, file_of(loan, BEFORE));
}

int loans_lend_main(strings words)
{
	const size_t loan = count_loans();
	const char *missing = NULL, *target = resolve(words.v[0], &missing), *kind = words.v[3];

	if (paths_overlap(target, GUEST_DIR) || trees_is_mount(target))
		errx(1, "nothing can be mounted at %s; choose another target", target);
	if ((errno = -directory_make(file_of(loan, ""), 0700)) ||
	    symlink(target, file_of(loan, TARGET)) < 0 ||
	    symlink(missing ? missing : target, file_of(loan, FIRST_MADE)) < 0 ||
	    (errno = -directory_make(above(target), 0755)))
		err(1, "cannot mount at %s", target);
	clear_the_way(loan, target);
	if (streq(kind, LEND_SECRET))
		lend_secret(loan, target, words.v[words.n - 1]);
	else if (streq(kind, LEND_FILES))
		placing_loan_main(target);
	else
		mkdir(target, 0755);
	if (*words.v[1])
		set_attributes(target, words.v[1], words.v[2]);
	return 0;
}

int loans_begin_cache_main(strings words)
{
	if (words.n > 3)
		placing_loan_main(words.v[0]);
	set_attributes(words.v[0], words.v[1], words.v[2]);
	return 0;
}

static const char *noted(size_t loan, const char *name)
{
	char *path = arena_alloc(&lasting, PATH_MAX);

	if (readlink(file_of(loan, name), path, PATH_MAX - 1) <= 0)
		err(1, "the step has changed " LOANS ", which is Gangway's own");
	return path;
}

static void take_back(size_t loan)
{
	const char *target = noted(loan, TARGET), *made = noted(loan, FIRST_MADE),
		   *before = file_of(loan, BEFORE);
	const bool hid_something = lstat(before, &(struct stat){ 0 }) == 0;

	if (is_directory(before) && is_directory(target))
		trees_empty(target);
	else
		trees_remove(target);
	if (hid_something) {
		directory_make(above(target), 0755);
		move(before, target);
	}
	/* Those in which the step has put something stay. */
	for (const char *path = above(target); path_within(path, made); path = above(path))
		rmdir(path);
}

int loans_take_back_main(void)
{
	for (size_t loan = count_loans(); loan--;)
		take_back(loan);
	trees_remove(LOANS);
	trees_remove(GUEST_MEMORY_DIR);
	return 0;
}
