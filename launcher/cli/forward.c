/* forward. */
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/ports/exchange.h"
#include "launcher/requests/own_client.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

static int take_signals(void)
{
	static const int ending[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_LEN(ending); i++) {
		struct sigaction present;

		/* Under nohup, a hang-up stays ignored. */
		if (ending[i] != SIGHUP || sigaction(SIGHUP, NULL, &present) < 0 ||
		    present.sa_handler != SIG_IGN)
			sigaddset(&set, ending[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

int forward_main(struct args *args)
{
	struct exchange exchange = { .losses_file = -1 };
	struct signalfd_siginfo signal;
	struct problem problem;
	routes all = { 0 };
	struct view view;

	args->help =
		"Usage: gangway forward NAME [LOCAL:]PORT...\n"
		"Brings a sandbox's ports to this machine until you end it, on any network.\n"
		"LOCAL is a port on the loopback, 0 for any that is free, or a socket's path.\n"
		"Only your own connections get through, and so does your 'ssh -L'.\n\n"
		"Example:\n"
		"  gangway forward lab 8888 ./api.sock:8000\n";
	args->anywhere = true;
	if (args_at_option(args))
		args_reject(args);
	args_expect(args, 2, 1 + MAX_LIST_ITEMS, "a sandbox's name and its ports");

	const char *name = args->operands.v[0];

	for (size_t i = 1; i < args->operands.n; i++)
		*PUSH(memory, all) = route_parse(args->operands.v[i]);
	if (!client_view(own_client(), name, &view, &problem))
		die_of(&problem);
	if (!view.has_sandbox)
		die(ERROR_NO_SUCH_SANDBOX,
		    "you have no sandbox '%.128s'; see 'gangway ps', or start one", name);
	exchange.listeners = listeners_open(all);
	exchange.interruption = take_signals();
	if (!exchange_open(&exchange, &view.sandbox, all, (link_list){ 0 }, &problem)) {
		listeners_close(exchange.listeners);
		die_of(&problem);
	}
	EACH(route, all)
		puts(printable(format("%s -> %s:%u", route_address(route), view.sandbox.name,
				      route->port)));
	fflush(stdout);

	bool is_signalled = exchange_serve(&exchange, &problem);

	listeners_close(exchange.listeners);
	if (is_signalled && read(exchange.interruption, &signal, sizeof signal) > 0)
		return STATUS_SIGNALLED + (int)signal.ssi_signo;
	if (problem.code == ERROR_SANDBOX_ENDED)
		exchange_drain(&exchange);
	die_of(&problem);
}
