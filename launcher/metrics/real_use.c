/*
 * The control groups are read from here, since anyone may: the engine takes a second for each
 * container's figures, and a guest could lie. Their place depends on the engine and its driver.
 */
#include "launcher/metrics/real_use.h"

#include "common/directory.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"

#include <fcntl.h>
#include <stdlib.h>

#define MOST_DEPTH 6
#define CONTAINER_ID_LENGTH 64

/* Version 2, and then version 1. */
static const struct {
	const char *file, *label;
	enum real_use use;
	uint64_t divisor;
} sources[] = {
	{ "memory.current", "", USE_MEMORY, 1 },  { "cpu.stat", "usage_usec ", USE_CPU, 1 },
	{ "pids.current", "", USE_PROCESSES, 1 }, { "memory.usage_in_bytes", "", USE_MEMORY, 1 },
	{ "cpuacct.usage", "", USE_CPU, 1000 },
};

static void measure(int group, struct measured_sandbox *sandbox)
{
	for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
		OWNED_FD int fd = openat(group, sources[i].file, O_RDONLY | O_CLOEXEC);
		char text[64] = "";
		const char *number = read(fd, text, sizeof text - 1) > 0
					     ? text_after(text, sources[i].label)
					     : NULL;

		if (!number)
			continue;
		sandbox->use[sources[i].use] = strtoull(number, NULL, 10) / sources[i].divisor;
		sandbox->measured[sources[i].use] = true;
	}
}

static struct measured_sandbox *owner_of(measured_sandboxes all, const char *name)
{
	EACH(sandbox, all)
		if (strlen(name) >= CONTAINER_ID_LENGTH && *sandbox->info.container &&
		    strstr(name, sandbox->info.container))
			return sandbox;
	return NULL;
}

static void search(int directory, measured_sandboxes all, int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	strings names;

	directory_list(&arena, directory, &names);
	EACH(name, names) {
		/* Users make groups of their own there, and could name one after a container. */
		if (streq(*name, "user.slice"))
			continue;

		OWNED_FD int group =
			openat(directory, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		struct measured_sandbox *sandbox = group < 0 ? NULL : owner_of(all, *name);

		if (sandbox)
			measure(group, sandbox);
		else if (group >= 0 && depth < MOST_DEPTH)
			search(group, all, depth + 1);
	}
}

bool real_use_measure(measured_sandboxes *all, struct problem *problem)
{
	sandbox_infos live = { 0 };

	if (!client_list(own_client(), (struct list_request){ .all_users = true }, &live, problem))
		return false;
	EACH(info, live)
		*PUSH(memory, *all) = (struct measured_sandbox){ *info };

	OWNED_FD int root = open("/sys/fs/cgroup", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (all->n && root >= 0)
		search(root, *all, 0);
	return true;
}
