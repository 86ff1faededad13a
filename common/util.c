/* Clocks and descriptors, for every role. */
#include "common/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
	return read_clock(CLOCK_BOOTTIME);
}

int64_t clock_wall(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t clock_after(int64_t milliseconds)
{
	return clock_now() + milliseconds;
}

int clock_left(int64_t deadline)
{
	if (deadline == NEVER)
		return -1;
	int64_t left = deadline - clock_now();

	return left < 0 ? 0 : (int)number_min(left, INT_MAX);
}

int fd_wait(int fd, short events, int64_t deadline)
{
	struct pollfd watched = { .fd = fd, .events = events };

	for (;;) {
		int ready = poll(&watched, 1, clock_left(deadline));

		if (ready > 0)
			return 0;
		if (ready < 0 && errno != EINTR)
			return -errno;
		if (clock_now() >= deadline)
			return -ETIMEDOUT;
	}
}

int fd_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = write(fd, (const char *)data + done, size - done);

		if (n >= 0)
			done += (size_t)n;
		else if (errno == EAGAIN)
			fd_wait(fd, POLLOUT, NEVER);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int text_index(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (streq(words[i], word))
			return i;
	return -1;
}

void fd_fill_standard(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			_exit(STATUS_REFUSED);
}
