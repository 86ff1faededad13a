/*
 * Puts the files of a COPY, an ADD or an archive in place, as a command in a sandbox. The stream
 * may be hostile, and can then do only what any command could.
 */
#include "common/text.h"
#include "guest/guest.h"
#include "transfer/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), exit(1))

struct placing {
	const char *destination;
	bool into_directory, has_owner;
	struct account owner;
	const char *mode;		     /* or empty */
	LIST(struct layer_item) directories; /* their attributes come last: those may close them */
	bool is_archive, keeps_kinds;
	bool is_layer; /* of an image, in which anything replaces anything */
	bool is_loan;
};

static struct arena lasting;

static _Noreturn void cannot(const char *what, const char *path)
{
	FAIL("cannot %s %s: %s%s\n", what, path, strerror(errno),
	     errno == EPERM || errno == EACCES
		     ? "; that takes the capabilities CHOWN, FOWNER and DAC_OVERRIDE"
	     : errno == EINVAL ? "; an image has no id above 65535, so add --chown=0:0"
			       : "");
}

/* With no group, the group has the user's number. */
struct account placing_owner_named(const char *text)
{
	struct account account = { 0 };

	if (*text && !users_look_up(&lasting, text, &account))
		FAIL("the image has no user or group '%s'; give one from its /etc/passwd, or a "
		     "number\n",
		     text);
	if (!strchr(text, ':'))
		account.gid = account.uid;
	return account;
}

static bool is_directory(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static void make_directories(const char *path, const struct account *owner)
{
	OWNED_ARENA struct arena arena = { 0 };

	if (is_directory(path))
		return;
	make_directories(dirname(arena_string(&arena, path)), owner);
	if (mkdir(path, 0755) < 0)
		cannot("make the directory", path);
	if ((owner->uid || owner->gid) && chown(path, owner->uid, owner->gid) < 0)
		cannot("give away", path);
}

/* The owner first, since a change of owner takes a setuid bit away. */
static void set_attributes(const struct layer_item *item)
{
	const struct timespec times[] = { { item->modified }, { item->modified } };
	struct stat st;

	if (lchown(item->path, item->uid, item->gid) < 0)
		cannot("give away", item->path);
	if (!S_ISLNK(item->mode) && chmod(item->path, item->mode & 07777) < 0)
		cannot("set the mode of", item->path);
	/* The kernel drops this bit in silence. */
	if (item->mode & S_ISGID && stat(item->path, &st) == 0 && !(st.st_mode & S_ISGID) &&
	    !S_ISLNK(item->mode))
		fprintf(stderr,
			"warning: %s has lost its setgid bit, which takes the capability FSETID\n",
			item->path);
	utimensat(AT_FDCWD, item->path, times, AT_SYMLINK_NOFOLLOW);
}

/* An archive's owners are often just those of its maker's machine, so a refusal is no failure. */
static void set_what_is_allowed(const struct layer_item *item)
{
	const struct timespec times[] = { { item->modified }, { item->modified } };
	const bool is_theirs = lchown(item->path, item->uid, item->gid) == 0;

	if (!S_ISLNK(item->mode))
		chmod(item->path, item->mode & (is_theirs ? 07777 : 01777));
	utimensat(AT_FDCWD, item->path, times, AT_SYMLINK_NOFOLLOW);
}

static bool write_file(const struct layer_item *item)
{
	static char buffer[128 * KIB];
	OWNED_FD int fd = open(item->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	for (uint64_t left = item->size, part; fd >= 0 && left; left -= part) {
		part = left < sizeof buffer ? left : sizeof buffer;
		if (!layer_read_bytes(STDIN_FILENO, buffer, part) ||
		    (errno = -fd_write_all(fd, buffer, part)))
			return false;
	}
	return fd >= 0;
}

static bool create(const struct layer_item *item)
{
	if (item->kind == LAYER_HARD_LINK)
		return link(item->link, item->path) == 0;
	if (S_ISLNK(item->mode))
		return symlink(item->link, item->path) == 0;
	if (S_ISDIR(item->mode))
		return mkdir(item->path, 0700) == 0;
	return S_ISFIFO(item->mode) ? mkfifo(item->path, 0600) == 0 : write_file(item);
}

/* Under another name first, so that an archive which breaks off costs no file that was there. */
static bool replace(struct arena *arena, struct layer_item item)
{
	const char *path = item.path;

	item.path = arena_format(arena, "%s/.gangway-cp-%d", dirname(arena_string(arena, path)),
				 getpid());

	const bool is_placed = create(&item) && rename(item.path, path) == 0;
	const int error = errno;

	unlink(item.path);
	errno = error;
	return is_placed;
}

static bool put_in_place(const struct placing *placing, struct arena *arena, struct layer_item item)
{
	if (placing->is_archive && !S_ISDIR(item.mode))
		return replace(arena, item);
	return (placing->keeps_kinds || unlink(item.path) == 0 || errno == ENOENT) && create(&item);
}

static void make_way(struct layer_item *item)
{
	struct stat st;

	if (lstat(item->path, &st) == 0 && S_ISDIR(st.st_mode) != S_ISDIR(item->mode))
		trees_remove(item->path);
	if (item->uid < REMAPPED_IDS && item->gid < REMAPPED_IDS)
		return;
	text_say("warning: %s goes to root, since an image has no id above 65535", item->path);
	item->uid = item->gid = 0;
	item->mode &= ~(uint32_t)(S_ISUID | S_ISGID);
}

/*
 * A directory goes into what is there, even through a symlink such as /bin. All else replaces it.
 */
static void place(struct placing *placing, struct arena *arena, struct layer_item item)
{
	make_directories(dirname(arena_string(arena, item.path)), &placing->owner);
	if (placing->is_layer)
		make_way(&item);

	bool merges = S_ISDIR(item.mode) && is_directory(item.path);

	if (!merges && !put_in_place(placing, arena, item))
		cannot("write", item.path);
	if (placing->has_owner) {
		item.uid = placing->owner.uid;
		item.gid = placing->owner.gid;
	}
	if (*placing->mode && !layer_change_mode(placing->mode, &item.mode))
		FAIL("cannot read the mode '%s'\n", placing->mode);
	if (S_ISDIR(item.mode)) {
		item.path = arena_format(&lasting, "%s/.", item.path);
		*PUSH(&lasting, placing->directories) = item;
	} else if (item.kind != LAYER_HARD_LINK) {
		(placing->is_archive ? set_what_is_allowed : set_attributes)(&item);
	}
}

static const char *below(const struct placing *placing, struct arena *arena, const char *path)
{
	return arena_format(arena, "%s/%s",
			    streq(placing->destination, "/") ? "" : placing->destination,
			    layer_clean_path(arena, path));
}

/* A destination that is a symlink means what that leads to. One in it is replaced like any file. */
static const char *place_of_file(const struct placing *placing, struct arena *arena,
				 const char *name)
{
	char *real = arena_alloc(arena, PATH_MAX);

	if (placing->into_directory)
		return below(placing, arena, name);
	return realpath(placing->destination, real) ? real : placing->destination;
}

static int place_all(struct placing *placing)
{
	for (size_t sources = 0;;) {
		OWNED_ARENA struct arena arena = { 0 };
		struct layer_item item;

		if (!layer_read(&arena, STDIN_FILENO, &item))
			FAIL("the files did not arrive whole; try again\n");
		if (item.kind == LAYER_END)
			break;
		if ((item.kind == LAYER_FILE || item.kind == LAYER_TREE) && sources++ &&
		    !placing->into_directory)
			FAIL("there are several sources, so %s must be a directory; end it with "
			     "/\n",
			     placing->destination);
		if (item.kind == LAYER_TREE) {
			make_directories(placing->destination, &placing->owner);
			item.path = placing->destination;
			if (placing->is_loan)
				*PUSH(&lasting, placing->directories) = item;
			continue;
		}
		if (item.kind == LAYER_REMOVAL || item.kind == LAYER_EMPTYING) {
			if (placing->is_layer)
				(item.kind == LAYER_REMOVAL ? trees_remove : trees_empty)(
					below(placing, &arena, item.path));
			continue;
		}
		item.path = item.kind == LAYER_FILE ? place_of_file(placing, &arena, item.path)
						    : below(placing, &arena, item.path);
		if (item.kind == LAYER_HARD_LINK)
			item.link = below(placing, &arena, item.link);
		place(placing, &arena, item);
	}
	for (size_t i = placing->directories.n; i--;)
		(placing->is_archive ? set_what_is_allowed
				     : set_attributes)(&placing->directories.v[i]);
	return 0;
}

int placing_main(const char *destination, const char *owner, const char *mode)
{
	struct placing placing = { arena_format(&lasting, "/%s",
						layer_clean_path(&lasting, destination)),
				   text_ends_with(destination, "/") || is_directory(destination),
				   *owner, placing_owner_named(owner), mode };

	return place_all(&placing);
}

int placing_layer_main(void)
{
	return place_all(&(struct placing){ "/", true, .mode = "", .is_layer = true });
}

int placing_loan_main(const char *target)
{
	return place_all(&(struct placing){ target, .mode = "", .is_loan = true });
}

int placing_extract_main(const char *directory, bool keeps_kinds)
{
	struct stat st;
	const int error = stat(directory, &st) < 0 ? errno : S_ISDIR(st.st_mode) ? 0 : ENOTDIR;

	if (!error)
		return place_all(&(struct placing){ directory, true, .mode = "", .is_archive = true,
						    .keeps_kinds = keeps_kinds });
	fprintf(stderr, "cannot enter %s: %s\n", directory, strerror(error));
	return error == ENOENT ? PATH_IS_MISSING : error == ENOTDIR ? PATH_IS_NO_DIRECTORY : 1;
}

int placing_directories_main(strings words)
{
	for (size_t i = 0; i + 1 < words.n; i += 2) {
		if (is_directory(words.v[i]))
			continue;

		const struct account owner = placing_owner_named(words.v[i + 1]);

		make_directories(words.v[i], &owner);
	}
	return 0;
}
