#include "launcher/guard/evidence.h"

#include "common/threads.h"
#include "launcher/base/index.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <sys/fanotify.h>
#include <sys/syscall.h>

#define MOST_REMEMBERED 50000
/*
 * A running process is charged at each tick of the kernel's clock, which has at least 100 a second.
 */
#define TWO_TICKS 20
/* An editor closes a file within this. A sandbox could keep one mapped, and so write unseen. */
#define CLOSE_TIMEOUT 100

/* The sandbox, or a child of its that can write. */
struct writer {
	int process, group, usage_file;
	struct writer *next;
};

static struct writer *writers; /* the sandbox itself is the last */
static uint64_t checked_usage;
static struct index written; /* the mark of each file's last write, by its handle */
static uint64_t mark;
static int64_t lost_at; /* when writes were last forgotten or missed */

static const char *read_text(struct arena *arena, const char *path)
{
	OWNED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *text = fd < 0 ? NULL : arena_read(arena, fd, 64 * KIB, &(size_t){ 0 });

	return text ? text : "";
}

/* Its control group's: of version 1 if that has the controller, and else of version 2. */
static int open_usage_file(int process)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *pid = strstr(
		read_text(&arena, arena_format(&arena, "/proc/self/fdinfo/%d", process)), "\nPid:");
	const char *groups = read_text(&arena, arena_format(&arena, "/proc/%ld/cgroup",
							    pid ? strtol(pid + 5, NULL, 10) : 0));
	const char *first = strstr(groups, "cpuacct"),
		   *line = first ? first : strstr(groups, "0::");
	const char *path = line ? strchr(line, '/') : NULL;

	if (!path)
		return -1;
	return open(arena_format(&arena, "/sys/fs/cgroup%s%.*s/%s", first ? "/cpuacct" : "",
				 (int)strcspn(path, "\n"), path,
				 first ? "cpuacct.usage" : "cpu.stat"),
		    O_RDONLY | O_CLOEXEC);
}

void evidence_add_child(int process, int writes)
{
	struct writer *writer = malloc(sizeof *writer);

	/* The guard's end ends the sandbox. */
	if (!writer)
		_exit(1);
	*writer = (struct writer){ process, writes, -1, writers };
	writers = writer;
}

void evidence_begin(int pidfd, int writes)
{
	evidence_add_child(fcntl(pidfd, F_DUPFD_CLOEXEC, 0), writes);
	checked_usage = 0;
	lost_at = 0;
}

static void note_loss(void)
{
	lost_at = clock_wall() * 1000000 + 1000000;
}

static const char *key_of(struct arena *arena, const struct file_handle *handle)
{
	size_t room = 2 * (size_t)handle->handle_bytes + 1;

	return sodium_bin2hex(arena_alloc(arena, room), room, handle->f_handle,
			      handle->handle_bytes);
}

static void take_event(const struct fanotify_event_metadata *event)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct fanotify_event_info_fid *file = (const void *)(event + 1);
	bool has_handle = event->event_len > sizeof *event;

	if (written.count == MOST_REMEMBERED || !has_handle)
		note_loss();
	if (written.count == MOST_REMEMBERED)
		index_free(&written);
	if (has_handle)
		*(uint64_t *)index_entry(&written, key_of(&scratch, (const void *)file->handle),
					 sizeof mark) = ++mark;
}

/* Returns whether there may be more. */
static bool drain(int group)
{
	static char buffer[64 * KIB] __attribute__((aligned(8)));
	const ssize_t size = group < 0 ? 0 : read(group, buffer, sizeof buffer);

	/* Events are aligned to 4 bytes only, so each is copied out. */
	for (ssize_t at = 0; at < size;) {
		static char one[sizeof(struct fanotify_event_metadata) + KIB]
			__attribute__((aligned(8)));
		uint32_t length;

		memcpy(&length, buffer + at, sizeof length);
		memcpy(one, buffer + at, length < sizeof one ? length : sizeof one);
		take_event((const void *)one);
		at += length;
	}
	/* A sandbox that never pauses must not hold us here. */
	return size >= (ssize_t)sizeof buffer / 2;
}

void evidence_drain(void)
{
	for (const struct writer *writer = writers; writer; writer = writer->next)
		while (drain(writer->group))
			continue;
}

static void *close_group(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

static void forget_writer(struct writer **link)
{
	struct writer *writer = *link;

	/* Closing it takes the kernel many milliseconds, which the next sandbox must not wait for.
	 */
	if (writer->group >= 0 &&
	    thread_start(close_group,
			 (void *)(intptr_t)writer->group)) /* NOLINT(performance-no-int-to-ptr) */
		writer->group = -1;
	fd_drop(&writer->group);
	fd_drop(&writer->usage_file);
	fd_drop(&writer->process);
	*link = writer->next;
	free(writer);
}

bool evidence_has_children(void)
{
	for (struct writer **link = &writers; *link && (*link)->next;) {
		if (fd_wait((*link)->process, POLLIN, 0) < 0) {
			link = &(*link)->next;
			continue;
		}
		while (drain((*link)->group))
			continue;
		if ((*link)->group < 0)
			note_loss();
		checked_usage = 0;
		forget_writer(link);
	}
	return writers && writers->next;
}

void evidence_kill_all(void)
{
	for (const struct writer *writer = writers; writer; writer = writer->next)
		syscall(SYS_pidfd_send_signal, writer->process, SIGKILL, NULL, 0);
}

void evidence_end(void)
{
	while (writers)
		forget_writer(&writers);
	index_free(&written);
}

/* The children's are read whenever the guard wakes, which their writes see to. */
int evidence_fd(void)
{
	const struct writer *writer = writers;

	while (writer && writer->next)
		writer = writer->next;
	return writer ? writer->group : -1;
}

uint64_t evidence_usage(void)
{
	uint64_t sum = 0;

	for (struct writer *writer = writers; writer; writer = writer->next) {
		char text[64] = "";

		if (writer->usage_file < 0)
			writer->usage_file = open_usage_file(writer->process);
		if (pread(writer->usage_file, text, sizeof text - 1, 0) <= 0)
			return 0;
		sum += strtoull(text + strcspn(text, DIGITS), NULL, 10);
	}
	return sum;
}

void evidence_set_checked(uint64_t usage)
{
	checked_usage = usage;
}

bool evidence_has_run(uint64_t usage)
{
	return !usage || usage != checked_usage;
}

bool evidence_was_asleep(void)
{
	if (evidence_has_run(evidence_usage()))
		return false;
	poll(NULL, 0, TWO_TICKS);
	return !evidence_has_run(evidence_usage());
}

uint64_t evidence_mark(void)
{
	evidence_drain();
	return mark;
}

/* The mark of the sandbox's last write to it, or 0. False if the file has no handle. */
static bool last_write(int fd, uint64_t *last)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct file_handle *handle = arena_alloc(&scratch, sizeof *handle + MAX_HANDLE_SZ);

	handle->handle_bytes = MAX_HANDLE_SZ;
	evidence_drain();
	if (name_to_handle_at(fd, "", handle, &(int){ 0 }, AT_EMPTY_PATH) < 0)
		return false;

	const uint64_t *entry = index_find(&written, key_of(&scratch, handle));

	*last = entry ? *entry : 0;
	return true;
}

bool evidence_has_written(int fd, uint64_t since_mark)
{
	uint64_t last;

	return last_write(fd, &last) && last > since_mark;
}

/* The kernel gives no read lease on a file that anyone has open for writing. */
static bool has_writer(int fd)
{
	OWNED_FD int opened = path_reopen(fd, false);

	return opened < 0 || (fcntl(opened, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN);
}

bool evidence_has_not_written(int fd, uint64_t since_mark, int64_t since)
{
	uint64_t last;

	for (const struct writer *writer = writers; writer; writer = writer->next)
		if (writer->group < 0)
			return false;
	if (!writers)
		return false;
	for (int64_t deadline = clock_after(CLOSE_TIMEOUT); has_writer(fd); poll(NULL, 0, 1))
		if (evidence_has_written(fd, since_mark) || clock_now() >= deadline)
			return false;
	/* The kernel reports a close before it lets the lease be taken. */
	return last_write(fd, &last) && last <= since_mark && lost_at < since;
}
