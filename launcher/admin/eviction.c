/*
 * The scheduler gives a job's processors and devices to the next job as soon as this is over, so
 * it cannot wait for a broker that is down. A process is known by its control group, which has
 * its container's ID in its name, and which a sandbox cannot change as it can its mounts. Whoever
 * imitates that name has their own process killed, and waited for.
 */
#include "launcher/admin/eviction.h"

#include "common/directory.h"
#include "ipc/handover.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"
#include "model/allocation.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define REPLY_TIMEOUT (30 * SECOND)

static strings names_in(const char *path)
{
	OWNED_FD int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names = { 0 };

	if (directory >= 0)
		directory_list(memory, directory, &names);
	return names;
}

static const char *own_file(const char *sandbox, const char *name)
{
	const char *text = launcher_read_file(
		broker_run_path(format(GUESTS_DIR "/%s/%s", sandbox, name)), KIB, &(size_t){ 0 });

	return text ? text : "";
}

static void find_sandboxes(struct eviction *eviction)
{
	const strings all = names_in(broker_run_path(GUESTS_DIR));

	EACH(name, all) {
		if (!streq(own_file(*name, GUEST_ALLOCATION_FILE), eviction->allocation))
			continue;

		const char *container = own_file(*name, GUEST_CONTAINER_FILE);

		strings_add_once(memory, &eviction->sandboxes, *name);
		/*
		 * It has none until it is about to start, and a part of one would match anything.
		 */
		if (strlen(container) == CONTAINER_ID_SIZE - 1)
			strings_add_once(memory, &eviction->containers, container);
	}
}

static bool runs_in(const char *process, struct eviction *eviction)
{
	OWNED_ARENA struct arena scratch = { 0 };
	OWNED_FD int fd =
		open(arena_format(&scratch, "/proc/%s/cgroup", process), O_RDONLY | O_CLOEXEC);
	const char *groups = fd < 0 ? NULL : arena_read(&scratch, fd, MIB, &(size_t){ 0 });

	/* A path that is too long to read is no sandbox's, since none can make control groups. */
	eviction->has_missed_some |=
		!groups && errno != ENOENT && errno != ESRCH && errno != ENAMETOOLONG;
	EACH(id, eviction->containers)
		if (groups && strstr(groups, *id))
			return true;
	return false;
}

void eviction_look(struct eviction *eviction)
{
	struct rlimit files;

	find_sandboxes(eviction);
	if (!eviction->containers.n)
		return;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	const strings processes = names_in("/proc");

	EACH(process, processes) {
		if (!text_made_of(*process, DIGITS))
			continue;

		/* Opened before the look, so the number cannot have gone to another process. */
		OWNED_FD int handle = (int)syscall(SYS_pidfd_open, strtol(*process, NULL, 10), 0);

		eviction->has_missed_some |= handle < 0 && errno == EMFILE;
		if (handle >= 0 && runs_in(*process, eviction))
			*PUSH(memory, eviction->processes) = fd_move(&handle);
	}
}

/* Any that were started meanwhile die with their sandbox's first process, and before it. */
static bool kill_those_found(struct eviction *eviction, int64_t deadline)
{
	EACH(handle, eviction->processes)
		syscall(SYS_pidfd_send_signal, *handle, SIGKILL, NULL, 0);
	EACH(handle, eviction->processes) {
		if (fd_wait(*handle, POLLIN, deadline) < 0)
			return false;
		close(*handle);
	}
	eviction->processes.n = 0;
	return true;
}

/* In several rounds, if there are more processes than we may have descriptors. */
bool eviction_complete(struct eviction *eviction)
{
	int64_t deadline = clock_after(REPLY_TIMEOUT);

	while (kill_those_found(eviction, deadline) && clock_now() < deadline) {
		eviction->has_missed_some = false;
		eviction_look(eviction);
		if (!eviction->has_missed_some)
			return kill_those_found(eviction, deadline);
	}
	return false;
}
