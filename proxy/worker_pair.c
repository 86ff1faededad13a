/*
 * A child starts as a copy of this process, which has never had a held value or read traffic. A
 * worker may be broken or stuck, so one that outlasts its dialer is killed.
 */
#include "proxy/worker_pair.h"

#include "common/text.h"
#include "proxy/dialer/dialer.h"
#include "proxy/dialer/upstream.h"
#include "proxy/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define LAST_WORDS (2 * SECOND)
#define LIFETIME_SLACK MINUTE

enum { CONTROL_FD = STDERR_FILENO + 1, PARTNER_FD, FIRST_FREE_FD };

struct worker_pair {
	struct worker_pair *next;
	char sandbox[SHORT_ID_LENGTH + 1];
	pid_t pids[ROLE_COUNT]; /* 0 once reaped */
	int controls[ROLE_COUNT];
	int64_t kill_at;
};

static struct worker_pair *pairs_in_use;

/* It keeps no descriptor of any other sandbox's. */
static _Noreturn void become(enum proxy_role role, const struct proxy_attach *attach, int control,
			     int partner)
{
	const struct pair_setup post = { attach->sandbox, CONTROL_FD, PARTNER_FD,
					 clock_after(attach->left + LIFETIME_SLACK) };

	/* Out of the way first, since either may have the number that the other is to get. */
	control = fcntl(control, F_DUPFD, FIRST_FREE_FD);
	partner = fcntl(partner, F_DUPFD, FIRST_FREE_FD);
	if (dup2(control, CONTROL_FD) < 0 || dup2(partner, PARTNER_FD) < 0 ||
	    prctl(PR_SET_NAME, role == ROLE_DIALER ? "gangway-dialer" : "gangway-worker", 0, 0, 0) <
		    0)
		_exit(1);
	closefrom(FIRST_FREE_FD);
	if (role == ROLE_DIALER)
		dialer_run(&post);
	upstream_forget();
	worker_run(&post);
}

/* Each ends by itself when it finds its control socket closed. */
static void stop(struct worker_pair *pair)
{
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		fd_drop(&pair->controls[role]);
	pair->kill_at = number_min(pair->kill_at, clock_after(LAST_WORDS));
}

static void kill_both(struct worker_pair *pair)
{
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		if (pair->pids[role] > 0)
			kill(pair->pids[role], SIGKILL);
	stop(pair);
}

static struct worker_pair *spawn(const struct proxy_attach *attach)
{
	struct worker_pair *pair = malloc(sizeof *pair);
	int between[ROLE_COUNT];

	if (!pair || socketpair(AF_UNIX, SOCK_STREAM, 0, between) < 0) {
		free(pair);
		return NULL;
	}
	*pair = (struct worker_pair){ pairs_in_use, .controls = { -1, -1 }, .kill_at = NEVER };
	snprintf(pair->sandbox, sizeof pair->sandbox, "%s", attach->sandbox);
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++) {
		int control[2] = { -1, -1 };
		pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, control) < 0 ? -1 : fork();

		if (pid == 0)
			become(role, attach, control[1], between[role]);
		if (pid < 0)
			text_say("cannot start the processes of sandbox %s: %s; raise the limits "
				 "on tasks and open files",
				 pair->sandbox, strerror(errno));
		pair->pids[role] = pid < 0 ? 0 : pid;
		pair->controls[role] = control[0];
		fd_drop(&control[1]);
		close(between[role]);
	}
	return pairs_in_use = pair;
}

static bool is_whole(const struct worker_pair *pair)
{
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		if (pair->controls[role] < 0 || fd_wait(pair->controls[role], 0, 0) == 0)
			return false;
	return true;
}

/* The old worker must be gone, or the guest could not bind its ports again. */
static void replace(struct worker_pair *pair)
{
	siginfo_t info;

	kill_both(pair);
	if (pair->pids[ROLE_WORKER])
		waitid(P_PID, (id_t)pair->pids[ROLE_WORKER], &info, WEXITED | WNOWAIT);
}

void worker_pair_attach(const struct proxy_attach *attach, const struct fds *links)
{
	struct worker_pair *found = NULL;

	for (struct worker_pair *pair = pairs_in_use; pair; pair = pair->next) {
		if (streq(pair->sandbox, attach->sandbox) && is_whole(pair))
			found = pair;
		else if (streq(pair->sandbox, attach->sandbox))
			replace(pair);
	}
	if (!found && !(found = spawn(attach)))
		return;
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		if (socket_send(found->controls[role], (struct iovec[2]){ { "L", 1 } },
				&(struct fds){ { links->v[role] }, 1 }, clock_now()) < 0)
			stop(found);
}

static void note_end(pid_t pid, int status)
{
	for (struct worker_pair *pair = pairs_in_use; pair; pair = pair->next) {
		for (enum proxy_role role = 0; role < ROLE_COUNT; role++) {
			if (pair->pids[role] != pid)
				continue;
			if (WIFSIGNALED(status))
				text_say("the %s of sandbox %s died of signal %d",
					 role == ROLE_DIALER ? "dialer" : "worker", pair->sandbox,
					 WTERMSIG(status));
			pair->pids[role] = 0;
			stop(pair);
		}
	}
}

int64_t worker_pairs_reap(void)
{
	int64_t next = NEVER;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		note_end(pid, status);
	for (struct worker_pair **link = &pairs_in_use; *link;) {
		struct worker_pair *pair = *link;

		if (!pair->pids[ROLE_DIALER] && !pair->pids[ROLE_WORKER]) {
			*link = pair->next;
			stop(pair);
			free(pair);
			continue;
		}
		if (clock_now() >= pair->kill_at)
			kill_both(pair);
		else
			next = number_min(next, pair->kill_at);
		link = &pair->next;
	}
	return next;
}

void worker_pairs_stop(void)
{
	for (struct worker_pair *pair = pairs_in_use; pair; pair = pair->next)
		stop(pair);
}

bool worker_pairs_exist(void)
{
	return pairs_in_use != NULL;
}
