/*
 * On a host, the kernel delivers what a process has sent after it has ended. A sandbox's end takes
 * its whole network with it, and the tunnels that lead out. So that end waits for those bytes.
 */
#include "guest/run.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#define LARGEST_TABLE (16 * MIB)

struct pending {
	size_t connections;
	uint64_t queued;
};

static int proxy_table = -1;

void delivery_watch_proxy(int table)
{
	proxy_table = table;
}

static char *read_table(struct arena *arena, const char *path)
{
	OWNED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);

	return arena_read(arena, fd, LARGEST_TABLE, &(size_t){ 0 });
}

static const char *field_of(const char *line, int index)
{
	for (line += strspn(line, " "); index--; line += strspn(line, " "))
		line += strcspn(line, " \n");
	return line;
}

/* To list the connections, the kernel walks a table for the whole machine. This is much quicker. */
static bool has_ever_connected(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *text = read_table(&arena, "/proc/net/snmp");
	const char *names = text ? strstr(text, "\nTcp:") : NULL;
	const char *counts = names ? strstr(names + 1, "\nTcp:") : NULL;

	/* ActiveOpens and PassiveOpens. */
	return counts && (*field_of(counts + 1, 5) != '0' || *field_of(counts + 1, 6) != '0');
}

static void add_table(struct pending *pending, char *line)
{
	char *rest;

	while (line && (line = strchr(line, '\n')) && *++line) {
		unsigned long state = strtoul(field_of(line, 3), NULL, 16);
		uint64_t unsent = strtoull(field_of(line, 4), &rest, 16);
		uint64_t unread = strtoull(rest + 1, NULL, 16); /* of a listener, its backlog */

		pending->connections += state == TCP_LISTEN ? unread > 0 : state != TCP_TIME_WAIT;
		/* A lone FIN waits only for a delayed acknowledgement. */
		pending->queued += unread + (state != TCP_LISTEN && unsent > 1 ? unsent : 0);
	}
}

static struct pending look(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct pending pending = { 0 };

	if (!has_ever_connected())
		return pending;
	add_table(&pending, read_table(&arena, "/proc/net/tcp"));
	add_table(&pending, read_table(&arena, "/proc/net/tcp6"));
	if (lseek(proxy_table, 0, SEEK_SET) == 0)
		add_table(&pending, arena_read(&arena, proxy_table, LARGEST_TABLE, &(size_t){ 0 }));
	return pending;
}

enum delivery delivery_advance(int64_t timeout)
{
	static enum delivery state = DELIVERY_UNDER_WAY;
	static uint64_t before;
	static int64_t last_progress;

	if (state != DELIVERY_UNDER_WAY)
		return state;

	struct pending pending = look();
	/* Their sockets close as they would on a host, and nothing more is sent. */
	bool any_left = pending.connections && tag_kill_all(runs_is_no_tunnel);

	/* Last, since a tunnel takes bytes out of its sockets before it has passed them on. */
	pending.queued += any_left + runs_bytes_in_tunnels();
	if (pending.queued != before)
		last_progress = clock_now();
	before = pending.queued;
	if (!pending.queued)
		state = DELIVERY_DONE;
	else if (clock_now() >= last_progress + timeout)
		state = DELIVERY_FAILED;
	return state;
}
