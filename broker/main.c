/*
 * gangwayd, the broker: judges requests, has them recorded, and alone talks to the engine. It has
 * given up root, and is under its filter, before it reads the policy or anything from a user.
 */
#include "broker/clients/accounts.h"
#include "broker/clients/logger.h"
#include "broker/host/host.h"
#include "broker/requests/accept.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/proxy_link.h"
#include "broker/sandbox/recover.h"
#include "broker/sandbox/roll_call.h"
#include "broker/sandbox/sweep.h"
#include "broker/sandbox/table.h"
#include "broker/sandbox/tidying.h"
#include "broker/state/policy_in_force.h"
#include "broker/state/writer.h"
#include "common/text.h"
#include "common/threads.h"

#include <err.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>

enum { WATCH_SIGNALS, WATCH_FIRST_HELPER };

static void *reload(void *unused)
{
	policy_reload(table_wake);
	host_ready();
	tidying_soon();
	roll_call();
	return unused;
}

/* Returns whether a signal ended it. Nothing here waits for a caller, the engine or a disk. */
static bool serve(void)
{
	struct pollfd watched[] = {
		[WATCH_SIGNALS] = { host.signals, POLLIN },
		{ host.logger },
		{ host.formatter },
		{ host.mounter },
		{ host.storage },
		{ host.networks },
		{ host.accounts },
		{ host.config },
		{ host.images },
		{ host.proxy_link },
	};

	for (;;) {
		struct signalfd_siginfo info;

		if (poll(watched, ARRAY_LEN(watched), -1) < 0)
			continue;
		/* We could not start another: that takes root. */
		for (size_t helper = WATCH_FIRST_HELPER; helper < ARRAY_LEN(watched); helper++)
			if (watched[helper].revents)
				return false;
		if (watched[WATCH_SIGNALS].revents && read(host.signals, &info, sizeof info) > 0) {
			if (info.ssi_signo != SIGHUP)
				return true;
			if (!thread_start(reload, NULL))
				text_say("cannot reload now; try again");
		}
	}
}

static void open_log(const char *auditors)
{
	uint32_t gid = accounts_gid_of(auditors);

	if (!gid && *auditors && !text_made_of(auditors, DIGITS))
		text_say("there is no group '%s', so only root can read the audit log", auditors);
	if (!audit_open(gid))
		errx(1, "cannot start without the audit log in %s", host.log_dir);
}

int main(int argc, char **argv)
{
	(void)argc;
	host_take_over(argv);
	/* Memory must not grow with the threads, and what a large request took must go back. */
	mallopt(M_ARENA_MAX, 2);
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);

	struct problem problem;
	struct policy_in_force *first = policy_load(&problem);

	if (!first) {
		text_say("%s [%s]", problem.message, error_words[problem.code]);
		exit(1);
	}
	open_log(first->policy.auditors);
	if (!writer_start())
		errx(1, "cannot start a thread");
	audit_notice(&(struct notice){ NOTICE_BROKER_START, .subject = host.id }, false);
	policy_enforce(first, table_wake);
	children_accept_calls = accept_calls_of_parent;
	recover_sandboxes();

	if (!thread_start(sweep_forever, NULL) || !thread_start(roll_call_forever, NULL) ||
	    !thread_start(tidying_forever, NULL) || !accept_start())
		errx(1, "cannot start a thread");
	text_say("listening on %s/" BROKER_SOCKET, host.run_dir);
	host_ready();

	bool signalled = serve();

	if (!host.listener_inherited)
		unlink(BROKER_SOCKET);
	if (signalled)
		proxy_links_hand_over();

	audit_notice(&(struct notice){ NOTICE_BROKER_STOP, .subject = host.id,
				       .cause = signalled ? "signal" : "helper-died" },
		     false);
	audit_close();
	if (!signalled)
		text_say("a helper process has died; start gangwayd again, and it will adopt the "
			 "sandboxes");
	exit(!signalled);
}
