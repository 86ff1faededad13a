/*
 * Reads the sandbox's own control group, to say why a command failed and what was used. The engine
 * enforces the limits; these counts are only reported.
 */
#include "guest/guest.h"

#include <fcntl.h>
#include <stdlib.h>

static int pids_events, pids_max, memory_events, oom_score;
static char own_oom_score[16];

static int open_either(const char *version_2, const char *version_1)
{
	int fd = open(version_2, O_RDONLY | O_CLOEXEC);

	return fd >= 0 ? fd : open(version_1, O_RDONLY | O_CLOEXEC);
}

/* Before the guest stops being dumpable, which makes its /proc files root's. */
void limits_open(void)
{
	pids_events = open_either("/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events");
	pids_max = open_either("/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max");
	memory_events = open_either("/sys/fs/cgroup/memory.events",
				    "/sys/fs/cgroup/memory/memory.oom_control");
	oom_score = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
	if (read(oom_score, own_oom_score, sizeof own_oom_score - 1) <= 0)
		fd_drop(&oom_score);
}

static uint64_t number_after(int fd, const char *label)
{
	char text[4 * KIB];
	ssize_t size = pread(fd, text, sizeof text - 1, 0);

	text[size > 0 ? size : 0] = 0;

	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

struct limit_hits limits_read(void)
{
	return (struct limit_hits){ number_after(pids_events, "max "),
				    number_after(memory_events, "oom_kill ") };
}

uint64_t limits_max_pids(void)
{
	return number_after(pids_max, "");
}

void limits_expendable(bool expendable)
{
	const char *score = expendable ? "1000" : own_oom_score;

	fd_write_all(oom_score, score, strlen(score));
}

static uint64_t number_in(const char *version_2, const char *version_1, const char *label)
{
	OWNED_FD int fd = open_either(version_2, version_1);

	return number_after(fd, label);
}

uint64_t limits_max_memory(void)
{
	return number_in("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes",
			 "");
}

struct usage_counts limits_usage(void)
{
	struct usage_counts used = {
		number_in("/sys/fs/cgroup/cpu.stat", "", "usage_usec ") +
			number_in("", "/sys/fs/cgroup/cpuacct/cpuacct.usage", "") / 1000,
		number_in("/sys/fs/cgroup/memory.current",
			  "/sys/fs/cgroup/memory/memory.usage_in_bytes", ""),
		number_in("/sys/fs/cgroup/memory.peak",
			  "/sys/fs/cgroup/memory/memory.max_usage_in_bytes", ""),
		number_in("/sys/fs/cgroup/pids.current", "/sys/fs/cgroup/pids/pids.current", ""),
	};
	/* As Docker does, leave out the cache that the kernel would drop first. */
	uint64_t cache = number_in("/sys/fs/cgroup/memory.stat",
				   "/sys/fs/cgroup/memory/memory.stat", "\ninactive_file ");
	struct rusage children;

	/* Before Linux 5.19, version 2 keeps no peak. The largest process's is the nearest. */
	if (!used.peak_memory && getrusage(RUSAGE_CHILDREN, &children) == 0)
		used.peak_memory = (uint64_t)children.ru_maxrss * KIB;
	used.memory -= cache < used.memory ? cache : 0;
	return used;
}
