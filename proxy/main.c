/*
 * gangway-proxy: the network `proxy`. This first process takes root only to make its socket and to
 * read the roots. It then starts a worker and a dialer for each sandbox that the broker attaches,
 * and itself sees no rule, no held value and no traffic. To follow a connection, start at
 * worker/serve.c, and go on to worker/requests.c and dialer/dialer.c.
 */
#include "common/notices.h"
#include "common/socket.h"
#include "common/text.h"
#include "helpers/side_service.h"
#include "ipc/handover.h"
#include "proxy/options.h"
#include "proxy/worker/tls.h"
#include "proxy/worker_pair.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#define SHORTAGE_PAUSE 10

/* The workers and dialers inherit all of this, and act on no signal. */
static int shape_process(void)
{
	struct rlimit files;
	sigset_t caught;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	/* A core dump would put held values in a file. */
	if (setrlimit(RLIMIT_NOFILE, &files) < 0 ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0)
		err(1, "cannot set limits");
	umask(022);
	mallopt(M_ARENA_MAX, 1);
	tzset(); /* the C library would read the zone file later, under the filter */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGHUP, SIG_IGN); /* the rules come from the broker, so there is nothing to reload */
	sigemptyset(&caught);
	sigaddset(&caught, SIGCHLD);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

/*
 * Only the broker's account and root can enter the socket's directory. Some only try if we answer.
 */
static void take_attachment(int listener)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int broker = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct proxy_attach attach = { 0 };
	struct frame frame;

	if (broker < 0)
		poll(NULL, 0, SHORTAGE_PAUSE);
	if (broker < 0 || frame_receive(broker, &arena, KIB, true, clock_after(SECOND), &frame) < 0)
		return;
	if (FRAME_READ(&frame, PROXY_VERSION, PROXY_ATTACH, proxy_wire_attach, &attach) &&
	    frame.fds.n == ROLE_COUNT)
		worker_pair_attach(&attach, &frame.fds);
	else
		text_say("the broker is of another release; restart both");
	fds_close(&frame.fds);
}

static void serve(int listener, int signals)
{
	for (int64_t next = NEVER; listener >= 0 || worker_pairs_exist();
	     next = worker_pairs_reap()) {
		struct pollfd watched[] = { { signals, POLLIN }, { listener, POLLIN } };
		struct signalfd_siginfo info;

		poll(watched, ARRAY_LEN(watched), clock_left(next));
		if (watched[1].revents)
			take_attachment(listener);
		while (read(signals, &info, sizeof info) == sizeof info) {
			if (info.ssi_signo != SIGCHLD) {
				fd_drop(&listener);
				worker_pairs_stop();
			}
		}
	}
}

int main(int argc, char **argv)
{
	fd_fill_standard();

	const struct options options = options_read(argc, argv);
	const struct privileges account = side_service_account(options.user);
	int signals = shape_process(), notices = notices_connect();

	tls_load(options.ca_file);
	malloc_trim(0);

	int listener = side_service_listen(options.run_dir, PROXY_SOCKET, account.uid);

	drop_privileges(&account);
	if (signals < 0 || filter_accounts() < 0)
		errx(1, "cannot load the system call filter");
	side_service_say_ready(options.run_dir, PROXY_SOCKET, notices);
	serve(listener, signals);
	_exit(0);
}
