#include "launcher/guard/evidence.h"

#include "common/threads.h"
#include "launcher/base/index.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <sys/fanotify.h>

#define MOST_REMEMBERED 50000
/*
 * A running process is charged at each tick of the kernel's clock, which has at least 100 a second.
 */
#define TWO_TICKS 20
/* An editor closes a file within this. A sandbox could keep one mapped, and so write unseen. */
#define CLOSE_TIMEOUT 100

static int process = -1, group = -1, usage_file = -1;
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
static int open_usage_file(void)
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

void evidence_begin(int pidfd, int writes)
{
	process = pidfd;
	group = writes;
	checked_usage = 0;
	lost_at = 0;
}

static void *close_group(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

void evidence_end(void)
{
	/*
	 * Closing it takes the kernel many milliseconds, which the next sandbox must not wait for.
	 */
	if (group >= 0 &&
	    thread_start(close_group,
			 (void *)(intptr_t)group)) /* NOLINT(performance-no-int-to-ptr) */
		group = -1;
	fd_drop(&group);
	fd_drop(&usage_file);
	process = -1;
	index_free(&written);
}

int evidence_fd(void)
{
	return group;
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
		lost_at = clock_wall() * 1000000 + 1000000;
	if (written.count == MOST_REMEMBERED)
		index_free(&written);
	if (has_handle)
		*(uint64_t *)index_entry(&written, key_of(&scratch, (const void *)file->handle),
					 sizeof mark) = ++mark;
}

void evidence_drain(void)
{
	static char buffer[64 * KIB] __attribute__((aligned(8)));

	for (ssize_t size; group >= 0 && (size = read(group, buffer, sizeof buffer)) > 0;) {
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
		if ((size_t)size < sizeof buffer / 2)
			break;
	}
}

uint64_t evidence_usage(void)
{
	char text[64] = "";

	if (usage_file < 0)
		usage_file = open_usage_file();
	if (pread(usage_file, text, sizeof text - 1, 0) <= 0)
		return 0;
	return strtoull(text + strcspn(text, DIGITS), NULL, 10);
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

	if (group < 0)
		return false;
	for (int64_t deadline = clock_after(CLOSE_TIMEOUT); has_writer(fd); poll(NULL, 0, 1))
		if (evidence_has_written(fd, since_mark) || clock_now() >= deadline)
			return false;
	/* The kernel reports a close before it lets the lease be taken. */
	return last_write(fd, &last) && last <= since_mark && lost_at < since;
}
