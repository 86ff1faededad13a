/* For main.c and queue.c. A place that cannot be written only costs the mark. */
#include "audit/log/unwritten.h"

#include "common/util.h"

#include <fcntl.h>

static struct {
	int fd;
	uint64_t count;
} places[UNWRITTEN_PLACES] = { { -1 }, { -1 } };

void unwritten_keep(enum unwritten_place place, uint64_t count)
{
	if (count != places[place].count &&
	    pwrite(places[place].fd, &count, sizeof count, 0) == sizeof count)
		places[place].count = count;
}

uint64_t unwritten_open(int state_directory)
{
	uint64_t most = 0;

	for (enum unwritten_place place = 0; place < UNWRITTEN_PLACES; place++) {
		uint64_t *count = &places[place].count;

		places[place].fd =
			openat(place == UNWRITTEN_RUN ? AT_FDCWD : state_directory, ".unwritten",
			       O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		/* A new file takes its room now, while there is some. */
		if (pread(places[place].fd, count, sizeof *count, 0) != sizeof *count) {
			*count = UINT64_MAX;
			unwritten_keep(place, 0);
		} else if (*count > most) {
			most = *count;
		}
	}
	return most;
}
