/* Stands in for gangway-init. A command's first word says how to break the protocol. */
#include "common/socket.h"
#include "ipc/guest.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

static struct arena arena;

static int wrong_descriptor(const char *how, int pipe_end)
{
	if (streq(how, "file"))
		return open("/bin/busybox", O_RDONLY);
	if (streq(how, "directory"))
		return open("/", O_RDONLY);
	if (streq(how, "socket"))
		return socket(AF_UNIX, SOCK_STREAM, 0);
	if (streq(how, "fifo") && mkfifo("/tmp/fifo", 0600) == 0)
		return open("/tmp/fifo", O_RDWR);
	return pipe_end;
}

static void misbehave(int control, int channel, const struct command *command)
{
	static char noise[64 * KIB];
	const char *how = command->argv.v[0];
	struct exit_report report = { .status = streq(how, "status") ? 4096 : 0 };
	int ends[2] = { -1, -1 };

	if (pipe(ends) < 0)
		return;

	struct fds fds = { { ends[1], wrong_descriptor(how, ends[0]), ends[0], ends[0] },
			   command_stream_count(command->flags) + streq(how, "extra") -
				   streq(how, "fewer") };

	memset(noise, 'x', sizeof noise);
	while (streq(how, "flood") && write(channel, noise, sizeof noise) > 0)
		continue;
	if (streq(how, "chatter"))
		fd_write_all(control, noise, 100);
	for (int i = 0; streq(how, "jobs") && i < 1000; i++)
		FRAME_SEND(control, GUEST_VERSION, GUEST_EXIT, guest_wire_report, &report, NEVER);
	frame_send(channel, GUEST_VERSION, GUEST_STREAMS, NULL, &fds, NEVER);
	if (!streq(how, "deaf") && !streq(how, "chatter"))
		FRAME_SEND(channel, GUEST_VERSION, GUEST_EXIT, guest_wire_report, &report, NEVER);
}

int main(void)
{
	int control, channel;

	/* The socket comes once the sandbox's files are ready. */
	while ((control = socket_connect(GUEST_RUN_DIR "/" GUEST_SOCKET_NAME, NEVER)) < 0)
		usleep(1000);

	/* As if it came from a release before the shell. */
	struct hello hello = { GUEST_VERSION, COMMAND_SHELL - 1 };
	struct frame frame;

	FRAME_SEND(control, GUEST_VERSION, GUEST_HELLO, guest_wire_hello, &hello, NEVER);
	if (frame_receive(control, &arena, MIB, false, NEVER, &frame) < 0)
		return 1;
	while ((channel = socket_accept_channel(control, NEVER)) >= 0) {
		struct guest_command command = { GUEST_VERSION };

		if (frame_receive(channel, &arena, MIB, false, NEVER, &frame) == 0 &&
		    FRAME_READ(&frame, GUEST_VERSION, GUEST_COMMAND, guest_wire_command, &command))
			misbehave(control, channel, &command.command);
	}
	return 0;
}
