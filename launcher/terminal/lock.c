/* Each task is one byte of one file, so tasks leave nothing behind. */
#include "launcher/terminal/lock.h"

#include "common/hash.h"
#include "launcher/base/launcher.h"
#include "launcher/base/state.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>

/* A holder may have been stopped with Ctrl-Z. */
#define REPLY_TIMEOUT (30 * SECOND)

static int file = -1;
static bool is_ours_alone;

static bool set_lock(const char *name, short type)
{
	char hash[HASH_TEXT_SIZE];

	if (file < 0)
		file = state_open("tasks.lock", O_RDWR | O_CREAT);
	hash_text(name, strlen(name), hash);

	struct flock lock = { .l_type = type,
			      .l_len = 1,
			      .l_start =
				      strtol(arena_copy(memory, hash_digits(hash), 7), NULL, 16) };

	return fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* Of differing lengths, so that those who wait do not keep meeting. */
static void pause_a_moment(void)
{
	poll(NULL, 0, 5 + (int)((clock_now() + 7 * (int64_t)getpid()) % 40));
}

void task_lock_share(const char *name)
{
	is_ours_alone = false;
	for (int64_t deadline = clock_after(REPLY_TIMEOUT);
	     !set_lock(name, F_RDLCK) && clock_now() < deadline;)
		pause_a_moment();
}

bool task_lock_take(const char *name)
{
	/* Asked again, it is for a command that came by another way. */
	if (is_ours_alone || !set_lock(name, F_WRLCK)) {
		set_lock(name, F_UNLCK);
		pause_a_moment();
		if (!set_lock(name, F_WRLCK)) {
			task_lock_share(name);
			return false;
		}
	}
	return is_ours_alone = true;
}

void task_lock_release(const char *name)
{
	set_lock(name, F_UNLCK);
}
