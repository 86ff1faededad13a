#include "launcher/ports/forwarder.h"

#include "launcher/base/background.h"
#include "launcher/base/launcher.h"
#include "launcher/ports/exchange.h"
#include "launcher/requests/own_client.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* One that keeps dying must not keep the machine busy. */
#define RESTART_PAUSE 50
#define BROKER_PAUSE SECOND

enum { CHANNEL = STDOUT_FILENO, LOSSES_FILE = 3, FIRST_LISTENER };

/* After an upgrade this starts the newer program, so the words and the descriptors never change. */
void forwarder_start(const char *word, const char *sandbox, listeners all, int losses_file,
		     int channel)
{
	const char *environment = broker_variable();
	int *fds = arena_alloc(memory, (FIRST_LISTENER + all.n) * sizeof *fds);
	strings words = { 0 };

	strings_add(memory, &words, word);
	strings_add(memory, &words, sandbox);
	fds[STDIN_FILENO] = fds[STDERR_FILENO] = -1;
	fds[CHANNEL] = channel;
	fds[LOSSES_FILE] = losses_file;
	EACH(listener, all) {
		fds[FIRST_LISTENER + (listener - all.v)] = listener->fd;
		strings_add(memory, &words, format("%u", listener->target));
	}
	background_start(
		(struct background){ words,
				     { &environment, 1 },
				     fds,
				     FIRST_LISTENER + all.n,
				     background_launcher ? NULL : background_newer_program() });
}

/* A forwarder that ends with its sandbox sends a byte first. */
static int stand_by(const char *sandbox, listeners all)
{
	if (read(CHANNEL, &(char){ 0 }, 1) != 1) {
		poll(NULL, 0, RESTART_PAUSE);
		forwarder_start(FORWARDER_WORD, sandbox, all, LOSSES_FILE, -1);
	}
	/* Before the channel, whose end tells the forwarder that the ports are free. */
	close_range(LOSSES_FILE, ~0U, 0);
	return 0;
}

static int start_standby(const char *sandbox, listeners all)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	forwarder_start(STANDBY_WORD, sandbox, all, LOSSES_FILE, ends[1]);
	close(ends[1]);
	return ends[0];
}

static bool open_exchange(struct exchange *exchange, const char *sandbox, struct problem *problem)
{
	struct view view;

	*problem = (struct problem){ 0 };
	exchange->links.n = 0;
	return client_view(own_client(), sandbox, &view, problem) &&
	       (view.has_sandbox || problem_fail(problem, ERROR_NO_SUCH_SANDBOX, "it has gone")) &&
	       exchange_open(exchange, &view.sandbox, view.sandbox.spec.options.ports,
			     view.sandbox.spec.options.links, problem);
}

/* A first forwarder tells its launcher. A later one has nobody to tell, and waits for a broker. */
static bool begin(struct exchange *exchange, const char *sandbox, struct problem *problem)
{
	bool is_first = lseek(CHANNEL, 0, SEEK_CUR) < 0, ready;

	while (!(ready = open_exchange(exchange, sandbox, problem)) && !is_first &&
	       (problem->code == ERROR_BROKER_UNAVAILABLE || problem->code == ERROR_BROKER_LOST ||
		(problem->code == ERROR_BAD_VERSION && !background_newer_program())))
		poll(NULL, 0, BROKER_PAUSE);
	/*
	 * We were started just ahead of an upgrade. The next one of us will be the newer program.
	 */
	if (!ready && !is_first && problem->code == ERROR_BAD_VERSION) {
		forwarder_start(FORWARDER_WORD, sandbox, exchange->listeners, LOSSES_FILE, -1);
		_exit(STATUS_REFUSED);
	}
	if (ready || !is_first)
		listeners_adopt(exchange->listeners);
	fd_write_all(CHANNEL, problem, sizeof *problem);
	dup2(STDERR_FILENO, CHANNEL);
	return ready;
}

static int keep(const char *sandbox, listeners all)
{
	struct exchange exchange = { all, LOSSES_FILE, -1, losses_counts(LOSSES_FILE) };
	struct problem problem;

	if (begin(&exchange, sandbox, &problem)) {
		while (exchange.interruption = start_standby(sandbox, all),
		       exchange_serve(&exchange, &problem)) {
			fd_drop(&exchange.interruption);
			poll(NULL, 0, RESTART_PAUSE);
		}
		/* The standby then starts the newer program, with the same listening sockets. */
		if (problem.code == ERROR_BAD_VERSION)
			return STATUS_REFUSED;
		if (fd_write_all(exchange.interruption, "", 1) == 0)
			fd_wait(exchange.interruption, POLLIN, clock_after(SECOND));
		fd_drop(&exchange.interruption);
	}
	listeners_close(all);
	losses_remove(LOSSES_FILE);
	if (problem.code == ERROR_SANDBOX_ENDED)
		exchange_drain(&exchange);
	return STATUS_REFUSED;
}

int forwarder_main(char **words)
{
	listeners all = { 0 };
	sigset_t none;

	if (!words[1])
		return STATUS_REFUSED;
	prctl(PR_SET_NAME, "gangway", 0, 0, 0); /* and not "exe" */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_IGN);
	for (char **word = words + 2; *word; word++)
		*PUSH(memory, all) =
			(struct host_listener){ FIRST_LISTENER + (int)(word - words - 2),
						(uint32_t)strtoul(*word, NULL, 10) };
	return streq(*words, STANDBY_WORD) ? stand_by(words[1], all) : keep(words[1], all);
}
