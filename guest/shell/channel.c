/*
 * A command can close or redirect any descriptor that it is given, limit the size of files, and
 * delete or fill any directory. So the shell gets no descriptor for its state. It opens a pty of
 * ours by name as it exits: that is no file, takes no space, and cannot be removed or replaced.
 */
#include "guest/shell.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <termios.h>

/* With the other end held open too, ours shows no hang-up between the shell's writes. */
static bool open_pty(struct state_channel *channel)
{
	struct termios raw = { .c_cflag = CS8 | CREAD | B38400 };
	unsigned number;

	channel->ours = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
	if (channel->ours < 0 || ioctl(channel->ours, TIOCSPTLCK, &(int){ 0 }) < 0 ||
	    ioctl(channel->ours, TIOCGPTN, &number) < 0)
		return false;
	snprintf(channel->path, sizeof channel->path, "/dev/pts/%u", number);
	channel->theirs = ioctl(channel->ours, TIOCGPTPEER, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	return channel->theirs >= 0 && ioctl(channel->theirs, TCSETS, &raw) == 0;
}

/* All of a host's sandboxes share its ptys, so another user can use them up. */
static bool open_fifo(struct state_channel *channel)
{
	uint64_t name;

	if (getrandom(&name, sizeof name, 0) != sizeof name)
		return false;
	snprintf(channel->path, sizeof channel->path, "/dev/shm/.gangway-%016" PRIx64, name);
	channel->is_fifo = mkfifo(channel->path, 0600) == 0;
	if (channel->is_fifo)
		channel->ours = open(channel->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK);
	return channel->ours >= 0;
}

void channel_open(struct state_channel *channel)
{
	*channel = (struct state_channel){ -1, -1 };
	if (!open_pty(channel)) {
		channel_close(channel);
		if (!open_fifo(channel))
			channel_close(channel);
	}
	/* The shell opens it as the sandbox's user. */
	if (base.uid != getuid())
		fchmod(channel->is_fifo ? channel->ours : channel->theirs, 0622);
}

void channel_close(struct state_channel *channel)
{
	fd_drop(&channel->ours);
	fd_drop(&channel->theirs);
	if (channel->is_fifo)
		unlink(channel->path);
	*channel = (struct state_channel){ -1, -1, "/dev/null" };
}
