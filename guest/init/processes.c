/*
 * Finds a command's descendants, however they detach. Each command gets its own value for
 * RLIMIT_LOCKS, which the kernel no longer enforces, every child inherits, and our filter lets
 * nobody else change. Unlike a supervising process, a limit cannot be killed or stopped.
 */
#include "guest/guest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MOST_PROGRAMS 10
#define EXEC_TIMEOUT 20

struct process {
	pid_t pid;
	uint64_t tag;
};
typedef LIST(struct process) process_list;

uint64_t tag_next(void)
{
	static uint64_t last;
	struct rlimit own;

	if (!last && getrlimit(RLIMIT_LOCKS, &own) == 0)
		last = own.rlim_max < INT32_MAX ? own.rlim_max : INT32_MAX;
	return --last;
}

int tag_self(uint64_t tag)
{
	return (int)syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, &(struct rlimit){ tag, tag }, NULL, 0,
			    tag_cookie);
}

/* Another user's limits take a capability to ask for, but anyone may read them. */
static bool tag_of(pid_t pid, uint64_t *tag)
{
	static const char label[] = "\nMax file locks";
	struct rlimit limit;
	char text[2 * KIB] = "";

	if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0) {
		*tag = limit.rlim_max;
		return true;
	}
	snprintf(text, sizeof text, "/proc/%d/limits", pid);

	OWNED_FD int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
	const char *line = size > 0 ? strstr(text, label) : NULL;

	/* A command can leave us short of descriptors, and must not hide a process by that. */
	if (size < 0 && errno != ENOENT && errno != ESRCH)
		_exit(STATUS_REFUSED);
	*tag = line ? strtoull(line + strlen(label), NULL, 10) : 0;
	return line != NULL;
}

static process_list list_processes(struct arena *arena)
{
	DIR *proc = opendir("/proc");
	process_list list = { 0 };

	/* Ending the sandbox is the only other way to keep the promise. */
	if (!proc)
		_exit(STATUS_REFUSED);
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		uint64_t tag;

		if (pid > 1 && tag_of(pid, &tag))
			*PUSH(arena, list) = (struct process){ pid, tag };
	}
	closedir(proc);
	return list;
}

/* We reap nothing meanwhile, so a chain of forks runs into the process limit and stops. */
bool tag_kill(uint64_t tag)
{
	size_t found = 0, before;

	do {
		OWNED_ARENA struct arena arena = { 0 };
		process_list list = list_processes(&arena);

		before = found;
		found = 0;
		EACH(process, list)
			if (process->tag == tag && kill(process->pid, SIGKILL) == 0)
				found++;
	} while (found > before);
	return found > 0;
}

bool tag_kill_all(bool (*is_wanted)(uint64_t tag))
{
	OWNED_ARENA struct arena arena = { 0 };
	const process_list list = list_processes(&arena);
	uint64_t last = 0;
	bool any = false;

	EACH(process, list) {
		if (process->tag != last && is_wanted(process->tag))
			any |= tag_kill(process->tag);
		last = process->tag;
	}
	return any;
}

void tag_signal(uint64_t tag, int number)
{
	OWNED_ARENA struct arena arena = { 0 };
	const process_list list = list_processes(&arena);

	EACH(process, list)
		if (process->tag == tag)
			kill(process->pid, number);
}

size_t tag_largest(uint64_t *tag)
{
	OWNED_ARENA struct arena arena = { 0 };
	process_list list = list_processes(&arena);
	size_t largest = 0;

	EACH(candidate, list) {
		size_t count = 0;

		EACH(process, list)
			count += process->tag == candidate->tag;
		if (count > largest) {
			largest = count;
			*tag = candidate->tag;
		}
	}
	return largest;
}

/* Its name, and the kernel's letter for its state. NULL if it has gone. */
static const char *program_of(struct arena *arena, pid_t pid, char *state)
{
	OWNED_FD int fd = open(arena_format(arena, "/proc/%d/stat", pid), O_RDONLY | O_CLOEXEC);
	char text[128] = "";
	const char *from = read(fd, text, sizeof text - 1) > 0 ? strchr(text, '(') : NULL;
	const char *to = from ? strrchr(from, ')') : NULL;

	if (!to || !to[1] || to[2] == 'Z')
		return NULL;
	*state = to[2];
	return arena_copy(arena, from + 1, (size_t)(to - from - 1));
}

bool process_is_asleep(pid_t pid)
{
	OWNED_ARENA struct arena arena = { 0 };
	char state = 0;

	return !program_of(&arena, pid, &state) || state == 'S';
}

strings tag_programs(struct arena *arena, bool (*is_wanted)(uint64_t tag), uint64_t just_ended)
{
	/* BusyBox starts an applet through /proc/self/exe, and names it only then. */
	static const char *const not_yet_itself[] = { "bash", "sh", "exe", NULL };
	const process_list list = list_processes(arena);
	int64_t deadline = clock_after(EXEC_TIMEOUT);
	strings names = { 0 };

	EACH(process, list) {
		const char *name = NULL;
		char state = 0;

		/* What a shell started last may not have become its program yet. */
		while (names.n < MOST_PROGRAMS && is_wanted(process->tag) &&
		       (name = program_of(arena, process->pid, &state)) &&
		       process->tag == just_ended && (state == 'R' || state == 'D') &&
		       text_index(not_yet_itself, name) >= 0 && clock_now() < deadline)
			poll(NULL, 0, 1);
		if (name)
			strings_add_once(arena, &names, name);
	}
	return names;
}
