/* The answers to BUILTIN_STATS and BUILTIN_TOP. */
#include "guest/guest.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/statfs.h>

/* In /proc/PID/stat, counted from the one after the name. */
enum {
	FIELD_PARENT = 1,
	FIELD_USER_TIME = 11,
	FIELD_SYSTEM_TIME,
	FIELD_RESIDENT = 21,
	FIELD_COUNT
};

/* The runtime hides things under others, and some of our own files lie on the host's. */
static bool is_for_files(const struct mntent *mount)
{
	static const char *const others[] = { "/proc", "/sys", "/dev", "/etc/", GUEST_DIR };

	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		if (text_after(mount->mnt_dir, others[i]) && !streq(mount->mnt_dir, "/dev/shm"))
			return false;
	return streq(mount->mnt_type, "tmpfs") && !strchr(mount->mnt_dir, '\n');
}

const char *usage_stats(struct arena *arena, uint64_t cpu_before, int64_t milliseconds)
{
	const struct usage_counts now = limits_usage();
	FILE *mounts = setmntent("/proc/mounts", "re");
	const char *text =
		arena_format(arena,
			     "cpus %" PRIu64 "\ncpu_time %" PRIu64 "\nmemory %" PRIu64
			     "\npeak_memory %" PRIu64 "\npids %" PRIu64 "\n",
			     (now.cpu_microseconds - cpu_before) / (uint64_t)milliseconds,
			     now.cpu_microseconds / 1000, now.memory, now.peak_memory, now.pids);

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		struct statfs fs;

		if (is_for_files(mount) && statfs(mount->mnt_dir, &fs) == 0)
			text = arena_format(arena, "%stmpfs %" PRIu64 " %" PRIu64 " %s\n", text,
					    (fs.f_blocks - fs.f_bfree) * (uint64_t)fs.f_bsize,
					    fs.f_blocks * (uint64_t)fs.f_bsize, mount->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return text;
}

/* The start of it, on one line. */
static char *read_line(struct arena *arena, const char *pid, const char *name)
{
	OWNED_FD int fd = open(arena_format(arena, "/proc/%s/%s", pid, name), O_RDONLY | O_CLOEXEC);
	char *text = arena_alloc(arena, KIB);
	ssize_t size = read(fd, text, KIB);

	while (size > 0 && (!text[size - 1] || text[size - 1] == '\n'))
		text[--size] = 0;
	for (ssize_t i = 0; i < size; i++)
		if (!text[i] || text[i] == '\t' || text[i] == '\n')
			text[i] = ' ';
	return text;
}

static const char *describe_process(struct arena *lasting, const char *pid)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *stat = read_line(&arena, pid, "stat"), *rest = strrchr(stat, ')');
	const char *command = read_line(&arena, pid, "cmdline");
	const char *uid = strstr(read_line(&arena, pid, "status"), " Uid: ");
	uint64_t fields[FIELD_COUNT] = { 0 };

	if (!rest || !rest[1] || !uid)
		return "";
	*rest = 0;
	rest += 2;
	for (size_t i = 0; i < FIELD_COUNT && rest; i++)
		fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
	return arena_format(lasting, "%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n",
			    users_name_of(&arena, (uid_t)strtoul(uid + strlen(" Uid: "), NULL, 10)),
			    pid, fields[FIELD_PARENT],
			    (fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME]) * 1000 /
				    (uint64_t)sysconf(_SC_CLK_TCK),
			    fields[FIELD_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE),
			    *command ? command
				     : arena_format(&arena, "[%s]", strchr(stat, '(') + 1));
}

const char *usage_processes(struct arena *arena)
{
	DIR *proc = opendir("/proc");
	strings lines = { 0 };

	for (const struct dirent *entry; proc && (entry = readdir(proc));)
		if (text_made_of(entry->d_name, DIGITS) && !streq(entry->d_name, "1"))
			strings_add(arena, &lines, describe_process(arena, entry->d_name));
	if (proc)
		closedir(proc);
	return strings_join(arena, lines, "");
}
