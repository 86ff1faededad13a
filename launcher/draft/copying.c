#include "launcher/draft/copying.h"

#include "common/open_path.h"
#include "common/threads.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/risks.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>

#define MOST_THREADS 8

struct copying {
	int source, draft;
	const char *place;

	pthread_mutex_t lock; /* for the rest, and for `memory` */
	pthread_cond_t changed;
	strings waiting; /* directories: "", or a path and a slash */
	unsigned busy;
	struct manifest *manifest;
	const char *failure;
};

/* One directory, on both sides. */
struct task {
	struct copying *copying;
	const char *path;
	int from, to;
	char *buffer; /* holds LARGEST_HASHED bytes, and one more */
};

static void leave_out(const struct task *task, const char *name, const char *why)
{
	text_say("warning: the draft lacks %.300s%.200s, %s", task->path, name, why);
}

static void note(const struct task *task, const char *name, struct version base,
		 const struct stat *copy)
{
	struct copying *copying = task->copying;
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof path, "%s%s%s", copying->place, task->path, name);
	if (!copying->manifest || !path_is_compared(path))
		return;
	HOLD(&copying->lock);
	*PUSH(memory, copying->manifest->entries) =
		(struct manifest_entry){ arena_string(memory, path), base, version_of(copy).stamp };
}

static int copy_content(const struct task *task, int from, int to, struct version *base)
{
	if (base->size > LARGEST_HASHED)
		return folder_copy_content(from, to);

	const ssize_t size = read(from, task->buffer, LARGEST_HASHED + 1);
	const int r = size < 0 ? -errno : fd_write_all(to, task->buffer, (size_t)size);

	if (r < 0 || (uint64_t)size != base->size)
		return r < 0 ? r : folder_copy_content(from, to);
	version_hash(base, task->buffer, (size_t)size);
	return 0;
}

/* Git names an object or a pack by its content. */
static bool has_object(const struct task *task, const char *name, uint64_t size)
{
	struct stat st;

	return text_after(task->path, "objects/") && strlen(name) >= 38 &&
	       fstatat(task->to, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (uint64_t)st.st_size == size;
}

/* These three return 0 or -errno. */
static int copy_file(const struct task *task, const char *name)
{
	OWNED_FD int from = openat(task->from, name, LAUNCHER_READ_FLAGS | O_NOFOLLOW);
	struct stat st;

	if (from < 0 || fstat(from, &st) < 0)
		return -errno;

	struct version base = version_of(&st);

	if (!base.mode)
		return -ENOENT;
	if (*task->copying->place && has_object(task, name, base.size))
		return 0;
	if (*task->copying->place)
		unlinkat(task->to, name, 0);

	OWNED_FD int to = openat(task->to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				 base.mode & ACCESSPERMS);
	const int r = to < 0 ? -errno : copy_content(task, from, to, &base);

	/* Build tools go by the time of the last change. */
	if (r < 0 || futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim }) < 0 ||
	    fstat(to, &st) < 0)
		return r < 0 ? r : -errno;
	note(task, name, base, &st);
	return 0;
}

static int copy_link(const struct task *task, const char *name, struct stat *st)
{
	const ssize_t size = readlinkat(task->from, name, task->buffer, PATH_MAX);
	struct version base = version_of(st);

	if (size < 0)
		return -errno;
	task->buffer[size] = 0;
	version_hash(&base, task->buffer, (size_t)size);
	unlinkat(task->to, name, 0);
	if (symlinkat(task->buffer, task->to, name) < 0 ||
	    fstatat(task->to, name, st, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	note(task, name, base, st);
	return 0;
}

static int copy_entry(const struct task *task, const struct dirent *entry)
{
	struct copying *copying = task->copying;
	const char *name = entry->d_name;
	struct stat st;

	if (entry->d_type == DT_REG)
		return copy_file(task, name);
	if (fstatat(task->from, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	if (!S_ISDIR(st.st_mode))
		return S_ISLNK(st.st_mode)   ? copy_link(task, name, &st)
		       : S_ISREG(st.st_mode) ? copy_file(task, name)
					     : 0;
	/* The checkout's other worktrees are none of the draft's. */
	if (streq(name, "worktrees") && streq(task->path, *copying->place ? "" : ".git/"))
		return 0;
	if (mkdirat(task->to, name, (st.st_mode & ACCESSPERMS) | S_IRWXU) < 0 && errno != EEXIST)
		return -errno;
	HOLD(&copying->lock);
	strings_add(memory, &copying->waiting, format("%s%s/", task->path, name));
	pthread_cond_signal(&copying->changed);
	return 0;
}

/* Whether to go on. What has gone meanwhile needs no copy. */
static bool take_result(const struct task *task, const char *name, int r)
{
	if (r == -EACCES || r == -EXDEV)
		leave_out(task, name, r == -EXDEV ? "which is a mount" : "which you cannot read");
	if (r >= 0 || r == -ENOENT || r == -EACCES || r == -EXDEV)
		return true;
	HOLD(&task->copying->lock);
	task->copying->failure = format("%.300s%.200s: %s", task->path, name, strerror(-r));
	return false;
}

static void copy_directory(struct copying *copying, const char *path, char *buffer)
{
	OWNED_ARENA struct arena scratch = { 0 };
	OWNED_FD int from = open_path(copying->source, *path ? path : ".", O_DIRECTORY,
				      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	OWNED_FD int to =
		from < 0 ? -1
			 : folder_open(copying->draft,
				       arena_format(&scratch, "%s%s", copying->place, path),
				       O_PATH | O_DIRECTORY);
	const int listed = to < 0 ? -1 : folder_open(from, "", O_RDONLY | O_DIRECTORY);
	DIR *listing = listed < 0 ? NULL : fdopendir(listed);
	const struct task task = { copying, path, from, to, buffer };

	if (!listing) {
		take_result(&task, "", -errno);
		return;
	}
	for (bool goes_on = true; goes_on;) {
		errno = 0;

		const struct dirent *entry = readdir(listing);

		if (!entry) {
			take_result(&task, "", -errno);
			break;
		}
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
			goes_on = take_result(&task, entry->d_name, copy_entry(&task, entry));
	}
	closedir(listing);
}

/* NULL once there will be no more. */
static const char *next_directory(struct copying *copying, bool has_finished_one)
{
	HOLD(&copying->lock);
	copying->busy -= has_finished_one;
	while (!copying->waiting.n && copying->busy)
		pthread_cond_wait(&copying->changed, &copying->lock);
	if (!copying->waiting.n || copying->failure) {
		pthread_cond_broadcast(&copying->changed);
		return NULL;
	}
	copying->busy++;
	return copying->waiting.v[--copying->waiting.n];
}

static void *work(void *copying)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char *buffer = arena_alloc(&scratch, LARGEST_HASHED + 1);

	for (const char *path = NULL; (path = next_directory(copying, path));)
		copy_directory(copying, path, buffer);
	return NULL;
}

void copy_tree(const char *source, int draft, const char *place, struct manifest *manifest)
{
	OWNED_FD int top = open_path(AT_FDCWD, source, O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	struct copying copying = { top,
				   draft,
				   *place ? format("%s/", place) : "",
				   PTHREAD_MUTEX_INITIALIZER,
				   PTHREAD_COND_INITIALIZER,
				   .manifest = manifest };
	const mode_t mask = umask(0);
	pthread_t threads[MOST_THREADS];
	cpu_set_t cpus = { 0 };
	int started = 0;

	strings_add(memory, &copying.waiting, "");
	sched_getaffinity(0, sizeof cpus, &cpus);
	while (started + 1 < number_min(CPU_COUNT(&cpus), MOST_THREADS) &&
	       pthread_create(&threads[started], NULL, work, &copying) == 0)
		started++;
	work(&copying);
	while (started)
		pthread_join(threads[--started], NULL);
	umask(mask);
	if (copying.failure)
		die(ERROR_DRAFT_FAILED,
		    "cannot copy %s; make room for the draft, or start it in a smaller folder",
		    copying.failure);
}
