/* The pipes or the pty of a command. They are made here, so nothing of the caller's comes in. */
#include "guest/guest.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

void streams_init(struct streams *streams)
{
	*streams = (struct streams){ { -1, -1, -1 }, { -1, -1 }, -1 };
}

static bool send_out(struct fds *outward, int fd)
{
	if (fd >= 0)
		outward->v[outward->n++] = fd;
	return fd >= 0;
}

static int duplicate(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool open_input(int *inside, struct fds *outward)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	*inside = ends[0];
	return send_out(outward, ends[1]);
}

static bool open_output(struct streams *streams, int index, struct fds *outward)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	streams->output[index] = ends[0];
	streams->stdio[1 + index] = ends[1];
	return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && send_out(outward, duplicate(ends[0]));
}

static bool open_pty(struct streams *streams, const struct command *command, struct fds *outward)
{
	struct winsize size = { .ws_row = (uint16_t)command->rows,
				.ws_col = (uint16_t)command->columns };
	int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);

	streams->output[0] = master;
	if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){ 0 }) < 0 ||
	    ioctl(master, TIOCSWINSZ, &size) < 0)
		return false;
	for (int fd = 0; fd < 3; fd++)
		if ((streams->stdio[fd] =
			     ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
			return false;
	return send_out(outward, duplicate(master));
}

static bool open_all(struct streams *streams, const struct command *command, struct fds *outward)
{
	if (!open_input(&streams->signal_pipe, outward) ||
	    fcntl(streams->signal_pipe, F_SETFL, O_NONBLOCK) < 0)
		return false;
	if (command->flags & COMMAND_TTY)
		return open_pty(streams, command, outward);
	if (!open_output(streams, 0, outward))
		return false;
	if (command->flags & COMMAND_MERGE ? (streams->stdio[2] = duplicate(streams->stdio[1])) < 0
					   : !open_output(streams, 1, outward))
		return false;
	return !(command->flags & COMMAND_STDIN) || open_input(&streams->stdio[0], outward);
}

/* A stream left at -1 is our own /dev/null. */
bool streams_open(struct streams *streams, const struct command *command, struct fds *outward)
{
	if (!open_all(streams, command, outward))
		return false;
	/* /dev/stdout opens it anew, as whoever the command has become. */
	for (int fd = 0; fd < 3 && users_may_differ(); fd++)
		fchmod(streams->stdio[fd], 0666);
	return true;
}

void streams_close_stdio(struct streams *streams)
{
	for (int fd = 0; fd < 3; fd++)
		fd_drop(&streams->stdio[fd]);
}

void streams_close(struct streams *streams)
{
	streams_close_stdio(streams);
	fd_drop(&streams->output[0]);
	fd_drop(&streams->output[1]);
	fd_drop(&streams->signal_pipe);
}
