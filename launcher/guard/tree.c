/* A directory is watched before it is listed, so no name in it is missed. */
#include "launcher/guard/tree.h"

#include "common/path.h"
#include "launcher/base/index.h"
#include "launcher/guard/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>

/* For the first walk, outside checkouts: a mount may be a data set of any size. */
#define MOST_DIRECTORIES 10000
#define MOST_NAMES 100000
/* So that every path which the guard builds on a directory still fits in PATH_MAX. */
#define LONGEST_DIRECTORY (PATH_MAX - 2 * NAME_MAX)

#define APPEARS (IN_CREATE | IN_MOVED_TO | IN_ATTRIB)
#define WRITES (IN_MODIFY | IN_CLOSE_WRITE)

struct waiting_directory {
	const char *path;
	bool in_checkout;
};

struct walk {
	struct arena *arena;
	enum tree_news news;
	bool is_bounded;
	LIST(struct waiting_directory) queue; /* breadth first, so a bound cuts off the deepest */
	size_t directories, names;	      /* outside checkouts */
};

struct watch {
	char *path;
};

struct tree tree = { .fd = -1 };
static struct index watches; /* of directories and mounted files, by the kernel's number */
static struct index locked;  /* by path */
static int roots[MAX_MOUNTS];

static void fail(const char *why)
{
	tree.failure = tree.failure ? tree.failure : why;
}

static void note_missed(const char *path)
{
	tree.missed_guarded |= path_guarded_by(path) != NULL;
	tree.missed_secrets |= path_is_near_the_top(path);
}

static bool watch(int fd, const char *path, uint32_t events)
{
	OWNED_ARENA struct arena scratch = { 0 };
	int number =
		inotify_add_watch(tree.fd, path_of_descriptor(&scratch, fd), events | IN_MASK_ADD);

	if (number < 0 || !path)
		return number >= 0;

	struct watch *entry =
		index_entry(&watches, arena_format(&scratch, "%d", number), sizeof *entry);

	free(entry->path);
	entry->path = strdup(path);
	return entry->path != NULL;
}

void tree_watch_file(int fd)
{
	watch(fd, NULL, WRITES);
}

void tree_note_locked(const char *path)
{
	index_entry(&locked, path, 1);
}

static bool is_directory(DIR *listing, const struct dirent *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(st.st_mode);
}

static bool is_spent(const struct walk *walk)
{
	return walk->is_bounded &&
	       (walk->directories > MOST_DIRECTORIES || walk->names > MOST_NAMES);
}

static void list(struct walk *walk, struct waiting_directory directory, DIR *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
			continue;
		walk->names += !directory.in_checkout;
		if (!directory.in_checkout && is_spent(walk)) {
			note_missed(directory.path);
			return;
		}
		tree.tell(walk->news, directory.path, entry->d_name);
		if (!is_directory(listing, entry))
			continue;

		const char *path = path_join(walk->arena, directory.path, entry->d_name);

		if (path_guarded_by(path) || path_is_near_the_top(path))
			*PUSH(walk->arena, walk->queue) =
				(struct waiting_directory){ path, directory.in_checkout };
	}
}

/* Nobody can work in a directory that cannot be entered, so that one can wait. */
static int open_for_listing(const struct walk *walk, const char *path)
{
	OWNED_FD int fd = path_open(path);
	struct stat st;

	if (fd < 0 ? errno == EACCES : faccessat(fd, ".", X_OK, 0) < 0 && errno == EACCES) {
		tree_note_locked(path);
		return -1;
	}
	if (fstat(fd, &st) < 0 || !S_ISDIR(st.st_mode))
		return -1;

	int opened = path_reopen(fd, walk->news != TREE_LISTED && path_guarded_by(path));

	if (opened < 0)
		note_missed(path);
	return opened;
}

static void visit(struct walk *walk, struct waiting_directory directory)
{
	bool is_guarded = path_guarded_by(directory.path) != NULL;

	if (strlen(directory.path) > LONGEST_DIRECTORY) {
		if (is_guarded)
			fail("a directory lies too deep to be watched; remove it");
		return;
	}
	directory.in_checkout =
		is_guarded && (directory.in_checkout || path_exists(directory.path, ".git"));
	walk->directories += !directory.in_checkout;
	if (!directory.in_checkout && is_spent(walk)) {
		note_missed(directory.path);
		return;
	}

	OWNED_FD int fd = open_for_listing(walk, directory.path);

	if (fd < 0)
		return;
	if (!watch(fd, directory.path,
		   APPEARS | WRITES | IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF)) {
		note_missed(directory.path);
		if (is_guarded && (directory.in_checkout || !walk->is_bounded))
			fail("there are more directories than you may watch; mount less, or ask "
			     "the administrator to raise fs.inotify.max_user_watches");
	}

	DIR *listing = fdopendir(fd);

	if (listing) {
		fd_move(&fd); /* the listing owns it now */
		list(walk, directory, listing);
		closedir(listing);
	}
}

static bool lies_in_checkout(struct arena *arena, const char *path)
{
	for (; !streq(path, "/"); path = path_parent(arena, path))
		if (path_exists(path, ".git"))
			return true;
	return false;
}

static void walk_from(const char *path, enum tree_news news, bool is_bounded)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct walk walk = { &arena, news, is_bounded };

	*PUSH(&arena, walk.queue) =
		(struct waiting_directory){ path, is_bounded && lies_in_checkout(&arena, path) };
	for (size_t next = 0; next < walk.queue.n; next++)
		visit(&walk, walk.queue.v[next]);
}

static void walk_mounts(enum tree_news news)
{
	OWNED_ARENA struct arena scratch = { 0 };

	EACH(mount, guard_mounts.mounts) {
		if (!mount_is_searched(mount))
			continue;
		if (mount->type == TYPE_DIRECTORY) {
			walk_from(mount->source, news, news == TREE_LISTED || tree.missed_guarded);
			continue;
		}

		OWNED_FD int fd = path_open(mount->source);

		if (!watch(fd, mount->source, IN_ATTRIB | WRITES))
			note_missed(mount->source);
		tree.tell(news, path_parent(&scratch, mount->source), basename(mount->source));
	}
}

void tree_check_mounts(void)
{
	OWNED_ARENA struct arena scratch = { 0 };

	EACH(mount, guard_mounts.mounts) {
		int root = roots[mount - guard_mounts.mounts.v];
		char place[PATH_MAX] = "";
		struct stat st;

		/* Nothing can be written in one that was deleted. */
		if (mount_is_guarded(mount) && mount->type == TYPE_DIRECTORY &&
		    fstat(root, &st) == 0 && st.st_nlink &&
		    readlink(path_of_descriptor(&scratch, root), place, sizeof place - 1) > 0 &&
		    !streq(place, mount->source))
			fail("a mounted directory was moved on the host; start again from its new "
			     "place");
	}
}

void tree_open(void)
{
	EACH(mount, guard_mounts.mounts)
		roots[mount - guard_mounts.mounts.v] =
			mount->type == TYPE_DIRECTORY && !mount_is_volume(mount)
				? path_open(mount->source)
				: -1;
	tree.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (tree.fd < 0)
		fail("you have too many programs that watch files; end some, or ask the "
		     "administrator to raise fs.inotify.max_user_instances");
	else
		walk_mounts(TREE_LISTED);
}

static void revisit_locked(const char *directory)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &locked);
	bool any = false;

	EACH(entry, entries) {
		if (path_within(index_key(*entry), directory)) {
			index_remove(&locked, *entry);
			any = true;
		}
	}
	if (!any)
		return;
	walk_from(directory, TREE_APPEARED, false);
	tree.tell(TREE_UNCERTAIN, NULL, NULL);
}

static void take_event(const struct inotify_event *event)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char number[16];

	snprintf(number, sizeof number, "%d", event->wd);

	struct watch *entry = index_find(&watches, number);

	if (event->mask & IN_Q_OVERFLOW)
		walk_mounts(TREE_APPEARED);
	if (!entry) {
		if (!(event->mask & IN_IGNORED))
			tree.tell(TREE_UNCERTAIN, NULL, NULL);
		return;
	}
	if (event->mask & IN_IGNORED) {
		free(entry->path);
		index_remove(&watches, entry);
		return;
	}

	/* A walk may replace the entry's path. */
	const char *watched = arena_string(&scratch, entry->path);
	const char *path = event->len ? path_join(&scratch, watched, event->name) : watched;

	if (event->mask & IN_MOVE_SELF)
		tree_check_mounts();
	tree.tell(event->mask & APPEARS ? TREE_APPEARED : TREE_CHANGED, path_parent(&scratch, path),
		  basename(path));
	if (!(event->mask & IN_ISDIR))
		return;
	if (event->mask & IN_ATTRIB)
		revisit_locked(path);
	else if (event->mask & APPEARS && (path_guarded_by(path) || path_is_near_the_top(path)))
		walk_from(path, TREE_APPEARED, false);
}

bool tree_drain(void)
{
	static char buffer[64 * KIB] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size = read(tree.fd, buffer, sizeof buffer);

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(buffer + at);

		take_event(event);
		at += (ssize_t)(sizeof *event + event->len);
	}
	return size > 0;
}

void tree_finish(int64_t began)
{
	while (tree_drain())
		continue;
	/* Opening one directory can show others that are locked. */
	for (bool has_news = true; locked.count && has_news;) {
		OWNED_ARENA struct arena scratch = { 0 };
		const index_entries entries = index_list(&scratch, &locked);

		EACH(entry, entries)
			path_unlock(index_key(*entry), began);
		for (has_news = false; tree_drain();)
			has_news = true;
	}
	if (tree.failure)
		walk_mounts(TREE_APPEARED);
}
