/* The paths are the broker's own: each is made of fixed names, ids, and names that were judged. */
#include "broker/state/writer.h"

#include "broker/host/host.h"
#include "common/directory.h"
#include "common/socket.h"
#include "common/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct batch {
	struct batch *next;
	struct arena arena; /* holds the batch itself */
	file_changes changes;
	int result;
	bool is_done;
	bool is_abandoned; /* its caller has left, so the thread frees it */
};

static struct writer {
	pthread_mutex_t mutex;
	pthread_cond_t has_work, has_finished;
	int directory;
	struct batch *waiting;
} writers[PLACE_COUNT];

static int remove_directory(int parent, const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int directory = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names;

	directory_list(&arena, directory, &names);
	EACH(name, names)
		if (unlinkat(directory, *name, 0) < 0)
			unlinkat(directory, *name, AT_REMOVEDIR);
	return unlinkat(parent, path, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -errno;
}

static int write_synced(int place, const struct file_change *change)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *name = arena_string(&arena, change->path);
	const char *parent = strsep(&name, "/");

	if (mkdirat(place, parent, 0700) == 0 && fsync(place) < 0)
		return -errno;

	OWNED_FD int directory = openat(place, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return directory < 0 ? -errno
			     : directory_replace_file(directory, name, change->content.data,
						      change->content.size, change->mode, true);
}

/* A reader may see a line cut short for an instant, but never the rest of an old one. */
static int overwrite(int place, const struct file_change *change)
{
	OWNED_FD int fd = openat(place, change->path, O_WRONLY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 ||
	    (st.st_size > change->content.size && ftruncate(fd, change->content.size) < 0))
		return -errno;
	return fd_write_all(fd, change->content.data, change->content.size);
}

/* A sandbox's files are not synced, since none outlives a crash of the machine. */
static int make(int directory, const struct file_change *change)
{
	switch (change->kind) {
	case FILE_WRITE:
		return directory_replace_file(directory, change->path, change->content.data,
					      change->content.size, change->mode, false);
	case FILE_WRITE_SYNCED:
		return write_synced(directory, change);
	case FILE_OVERWRITE:
		return overwrite(directory, change);
	case FILE_REMOVE:
		unlinkat(directory, change->path, 0);
		return 0;
	case FILE_MAKE_DIRECTORY:
		return mkdirat(directory, change->path, change->mode) < 0 ? -errno : 0;
	case FILE_REMOVE_DIRECTORY:
		return remove_directory(directory, change->path);
	case FILE_LISTEN:
		return socket_listen(change->path);
	}
	return -EINVAL;
}

static void release(struct batch *batch)
{
	arena_free(&(struct arena){ batch->arena.blocks });
}

static struct batch *take_next(struct writer *writer)
{
	HOLD(&writer->mutex);
	while (!writer->waiting)
		pthread_cond_wait(&writer->has_work, &writer->mutex);

	struct batch *batch = writer->waiting;

	writer->waiting = batch->next;
	return batch;
}

static void *write_forever(void *argument)
{
	for (struct writer *writer = argument;;) {
		struct batch *batch = take_next(writer);
		int result = 0;

		EACH(change, batch->changes)
			if (result == 0)
				result = make(writer->directory, change);

		HOLD(&writer->mutex);
		batch->result = result;
		batch->is_done = true;
		pthread_cond_broadcast(&writer->has_finished);
		if (batch->is_abandoned && result > 0)
			close(result);
		if (batch->is_abandoned)
			release(batch);
	}
	return NULL;
}

bool writer_start(void)
{
	/* The run directory is our working directory. */
	const int directories[PLACE_COUNT] = { [PLACE_STATE] = host.sandboxes,
					       [PLACE_RUN] = AT_FDCWD,
					       [PLACE_RESOURCES] = host.resources,
					       [PLACE_RATES] = host.rates };

	for (enum place place = 0; place < PLACE_COUNT; place++) {
		writers[place] =
			(struct writer){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
					 PTHREAD_COND_INITIALIZER, directories[place] };
		if (!thread_start(write_forever, &writers[place]))
			return false;
	}
	return true;
}

/* A copy, since it may outlast its caller's wait. */
static struct batch *batch_of(file_changes changes)
{
	struct arena arena = { 0 };
	struct batch *batch = arena_alloc(&arena, sizeof *batch);

	EACH(change, changes) {
		struct file_change *copy = PUSH(&arena, batch->changes);

		*copy = *change;
		copy->path = arena_string(&arena, change->path);
		copy->content.data = arena_copy(&arena, text_or_empty(change->content.data),
						change->content.size);
	}
	batch->arena = arena;
	return batch;
}

/* Where `batch` is in the queue, or else the queue's end. */
static struct batch **link_to(struct writer *writer, const struct batch *batch)
{
	struct batch **link = &writer->waiting;

	while (*link && *link != batch)
		link = &(*link)->next;
	return link;
}

static int submit(struct writer *writer, file_changes changes, int64_t timeout, bool may_drop)
{
	const int64_t deadline = clock_after(timeout);
	struct batch *batch = batch_of(changes);

	HOLD(&writer->mutex);
	*link_to(writer, NULL) = batch;
	pthread_cond_signal(&writer->has_work);
	while (!batch->is_done && thread_wait(&writer->has_finished, &writer->mutex, deadline))
		continue;

	const int result = batch->is_done ? batch->result : -ETIMEDOUT;
	const bool is_dropped = !batch->is_done && may_drop && *link_to(writer, batch);

	if (is_dropped)
		*link_to(writer, batch) = batch->next;
	if (batch->is_done || is_dropped)
		release(batch);
	else
		batch->is_abandoned = true;
	return result;
}

int writer_try(enum place place, file_changes changes, int64_t timeout)
{
	return submit(&writers[place], changes, timeout, true);
}

int writer_ensure(enum place place, file_changes changes, int64_t timeout)
{
	return submit(&writers[place], changes, timeout, false);
}

bool writer_succeeded(int result, const char *directory, struct problem *problem)
{
	return result >= 0 ||
	       problem_fail(problem, ERROR_STATE_UNAVAILABLE,
			    "cannot write in %s (%s); ask the administrator to check that disk",
			    directory,
			    result == -ETIMEDOUT ? "it does not answer" : strerror(-result));
}
