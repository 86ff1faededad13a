#include "launcher/streams/signals.h"
#include "ipc/builtin.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>

volatile sig_atomic_t ending_signal;
static volatile sig_atomic_t signal_pipe = -1, pty = -1, changed, sizes_on_pipe;
static const char *volatile final_report;
static struct termios saved;

const volatile struct winsize *terminal_elsewhere;

static bool window_size(struct winsize *size)
{
	if (terminal_elsewhere)
		return (*size = *terminal_elsewhere).ws_row;
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (ioctl(fd, TIOCGWINSZ, size) == 0)
			return true;
	return false;
}

void terminal_size(struct command *command)
{
	struct winsize size;

	if (!window_size(&size))
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	command->rows = size.ws_row;
	command->columns = size.ws_col;
}

void terminal_restore(void)
{
	if (changed)
		tcsetattr(STDIN_FILENO, TCSANOW, &saved);
	changed = false;
}

/* Without SA_RESTART, so that a write to a stuck terminal lets go. */
static void handle(int number, void (*handler)(int))
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler }, NULL);
}

static void restore_and_die(int number)
{
	terminal_restore();
	handle(number, SIG_DFL);
	raise(number);
}

static void change_terminal(bool raw)
{
	if (tcgetattr(STDIN_FILENO, &saved) < 0)
		return;

	struct termios wanted = saved;

	for (int number = 1; number < NSIG; number++) {
		bool harmless = number == SIGCHLD || number == SIGURG || number == SIGWINCH ||
				(number >= SIGCONT && number <= SIGTTOU);
		struct sigaction present;

		if (!harmless && sigaction(number, NULL, &present) == 0 &&
		    present.sa_handler == SIG_DFL)
			handle(number, restore_and_die);
	}
	atexit(terminal_restore);
	if (raw)
		cfmakeraw(&wanted);
	wanted.c_lflag &= ~(tcflag_t)ECHO;
	changed = true;
	tcsetattr(STDIN_FILENO, TCSADRAIN, &wanted);
}

void terminal_make_raw(void)
{
	change_terminal(true);
}

void terminal_hide_input(void)
{
	change_terminal(false);
}

static void send_size(const struct winsize *size)
{
	uint8_t message[1 + 2 * sizeof(uint16_t)] = { SIGNALS_RESIZE };

	memcpy(message + 1, (uint16_t[]){ size->ws_row, size->ws_col }, sizeof message - 1);
	fd_write_all(signal_pipe, message, sizeof message);
}

static void on_signal(int number)
{
	int saved_errno = errno;
	struct winsize size;

	if (number == SIGWINCH) {
		if (pty >= 0 && window_size(&size))
			ioctl(pty, TIOCSWINSZ, &size);
		else if (sizes_on_pipe && signal_pipe >= 0 && window_size(&size))
			send_size(&size);
	} else if (signal_pipe >= 0) {
		if (number != SIGUSR1 && number != SIGUSR2)
			ending_signal = number;
		if (write(signal_pipe, &(uint8_t){ (uint8_t)number }, 1) < 0)
			errno = saved_errno; /* the command has ended already */
	} else {
		terminal_restore();
		if (final_report)
			fd_write_all(STDOUT_FILENO, final_report, strlen(final_report));
		_exit(STATUS_SIGNALLED + number);
	}
	errno = saved_errno;
}

void signals_catch(const char *last_words)
{
	static const int passed[] = {
		SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH
	};

	final_report = last_words;
	handle(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < ARRAY_LEN(passed); i++) {
		struct sigaction present;

		/* Under nohup, a hang-up stays ignored. */
		if (passed[i] != SIGHUP || sigaction(SIGHUP, NULL, &present) < 0 ||
		    present.sa_handler != SIG_IGN)
			handle(passed[i], on_signal);
	}
}

void signals_pass_to(int new_lease, int new_pty)
{
	pty = new_pty;
	signal_pipe = new_lease;
	on_signal(SIGWINCH);
}

void signals_pass_sizes(void)
{
	sizes_on_pipe = true;
	on_signal(SIGWINCH);
}
