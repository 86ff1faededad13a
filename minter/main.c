/*
 * gangway-minter: runs the administrator's commands that mint credentials. It has an account of its
 * own, which alone can read their keys. Each order gets a process, so one that hangs holds up no
 * other.
 */
#include "common/notices.h"
#include "common/text.h"
#include "helpers/side_service.h"
#include "ipc/handover.h"
#include "minter/command.h"
#include "minter/output.h"
#include "model/limits.h"

#include <err.h>
#include <getopt.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define USUAL_TIMEOUT (15 * SECOND)
#define SHORTAGE_PAUSE 10

static const char usage[] =
	"Usage: gangway-minter [OPTION]...\n"
	"Runs the commands that mint held credentials. Root starts it; it stays in the\n"
	"foreground and logs to stderr.\n\n"
	"  --user NAME     gangway-minter\n"
	"  --run-dir DIR   /run/gangway; the broker's\n"
	"  --timeout TIME  15s, for each command; at most 25s\n";

struct options {
	const char *user, *run_dir;
	uint64_t timeout;
};

static struct options read_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ "user", required_argument, NULL, 'u' },
		{ "run-dir", required_argument, NULL, 'r' },
		{ "timeout", required_argument, NULL, 't' },
		{ 0 },
	};
	struct options options = { "gangway-minter", "/run/gangway", USUAL_TIMEOUT };

	for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (letter == 'h' || letter == 'V')
			exit(fputs(letter == 'h' ? usage : "gangway-minter " GANGWAY_VERSION "\n",
				   stdout) < 0);
		else if (letter == 'u')
			options.user = optarg;
		else if (letter == 'r')
			options.run_dir = optarg;
		else if (letter != 't')
			errx(1, "see 'gangway-minter --help'");
		else if (!limit_parse(LIMIT_TIMEOUT, optarg, &options.timeout) ||
			 !options.timeout || options.timeout > LONGEST_MINTING)
			errx(1, "--timeout needs a time from 1s to 25s");
	}
	if (optind < argc)
		errx(1, "unexpected '%s'; see 'gangway-minter --help'", argv[optind]);
	return options;
}

/* The journal is told why, and never what was printed. */
static void fill_order(int link, int64_t timeout)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct mint_order order = { 0 };
	struct minted minted;
	struct bytes output;
	struct frame frame;

	if (frame_receive(link, &arena, MAX_MINTER_FRAME, false, clock_after(SECOND), &frame) < 0)
		return;
	if (!FRAME_READ(&frame, MINTER_VERSION, MINTER_ORDER, mint_order_wire, &order)) {
		text_say("the broker is of another release; restart both");
		return;
	}

	const char *fault = command_run(&arena, &order, timeout, &output)
				    ?: output_read(&arena, output, &minted);

	if (fault)
		text_say("no %s for %s's sandbox %s: %s %s", order.credential, order.user,
			 order.sandbox, order.command, fault);
	else
		FRAME_SEND(link, MINTER_VERSION, MINTER_VALUE, minted_wire, &minted,
			   clock_after(SECOND));
}

/* A command that was cut short could lose a refresh token, so those under way are waited for. */
static void serve(int listener, int signals, int64_t timeout)
{
	struct pollfd watched[] = { { signals, POLLIN }, { listener, POLLIN } };

	while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[0].revents) {
		OWNED_FD int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (link < 0) {
			poll(NULL, 0, SHORTAGE_PAUSE);
		} else if (fork() == 0) {
			/* The listener and the directory's lock must end with the first process. */
			dup2(link, STDIN_FILENO);
			close_range(STDERR_FILENO + 1, ~0U, 0);
			signal(SIGCHLD, SIG_DFL);
			fill_order(STDIN_FILENO, timeout);
			_exit(0);
		}
	}
	close(listener);
	wait(NULL);
}

/* The commands inherit all of this. */
static int shape_process(const char *user)
{
	const struct passwd *account = getpwnam(user);
	sigset_t caught;

	/* A core dump would put keys in a file. */
	if (!account || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0 ||
	    setenv("HOME", account->pw_dir, 1) < 0 || setenv("USER", user, 1) < 0 ||
	    setenv("LOGNAME", user, 1) < 0 || unsetenv("NOTIFY_SOCKET") < 0)
		err(1, "cannot prepare the commands' environment");
	umask(077);
	signal(SIGCHLD, SIG_IGN);
	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	return signalfd(-1, &caught, SFD_CLOEXEC);
}

int main(int argc, char **argv)
{
	fd_fill_standard();

	const struct options options = read_options(argc, argv);
	const struct privileges account = side_service_account(options.user);
	const int notices = notices_connect();
	const int listener = side_service_listen(options.run_dir, MINTER_SOCKET, account.uid);
	const int signals = shape_process(options.user);

	drop_privileges(&account);
	if (signals < 0)
		err(1, "cannot watch for signals");
	side_service_say_ready(options.run_dir, MINTER_SOCKET, notices);
	serve(listener, signals, (int64_t)options.timeout);
	_exit(0);
}
