/*
 * gangway-mounter STAGING_DIR POLICY LOGINS STATE_DIR LOG_DIR UID GID, with the broker on stdin.
 * It is root-equivalent, so it takes nothing but fixed-size messages and cannot reach the engine.
 * The broker has judged each mount by its name; what lies at that name is the caller's to change.
 */
#include "common/directory.h"
#include "common/socket.h"
#include "helpers/mounter/mounter.h"
#include "helpers/mounter/request.h"
#include "helpers/serve.h"
#include "ipc/handover.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define SESSION_GAP (10 * MINUTE) /* the engine creates and starts a container in between */

static const char *staging_root;
static char storage[PATH_MAX];
static struct roots_files files;
static uid_t broker_uid;

static enum mounter_step cover(int channel, const struct mounter_request *request)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *text = arena_alloc(&arena, request->size);

	if (socket_receive(channel, text, request->size, NULL, NEVER) < 0)
		return STEP_REQUEST;
	return staging_cover(request, text);
}

/* Replaces the request's descriptor with the reply's. */
static enum mounter_step observe(const struct mounter_request *request, struct fds *fds)
{
	OWNED_FD int mount = fds->n ? fds->v[0] : -1;
	int group = observing_add(request, mount);

	*fds = (struct fds){ { group }, group >= 0 };
	return STEP_DONE;
}

/* All that the broker may ask. */
static enum mounter_step perform(int channel, const struct mounter_request *request,
				 struct mounter_reply *reply, struct fds *fds, struct iovec *text)
{
	switch (mounter_request_valid(request) ? request->operation : UINT32_MAX) {
	case MOUNTER_STAGE:
		return staging_add(staging_root, storage, request, reply);
	case MOUNTER_RESTAGE:
		return staging_begin_anew();
	case MOUNTER_COVER:
		return cover(channel, request);
	case MOUNTER_OBSERVE:
		return observe(request, fds);
	case MOUNTER_REVEAL:
		return staging_reveal();
	case MOUNTER_CHECK_SOURCE:
		return source_check(request, &reply->restrictions);
	case MOUNTER_CHECK_FILES:
		return saving_check(staging_root, request, reply);
	case MOUNTER_CHECK_HIDDEN:
		return hiding_check(request, reply->path);
	case MOUNTER_CHECK_POLICY:
	case MOUNTER_READ_POLICY:
	case MOUNTER_READ_LOGINS:
	case MOUNTER_READ_SECRET:
		return roots_files_read(&files, request, reply, text);
	default:
		return STEP_REQUEST;
	}
}

static void remove_area_of(pid_t child)
{
	char name[16];

	snprintf(name, sizeof name, "%d", child);
	staging_remove(staging_root, name);
}

/* In a child. The alarm ends it if a file system of the caller's choosing stalls a step. */
static void serve(int channel)
{
	struct mounter_request request;
	struct fds fds = { 0 };

	while (socket_receive(channel, &request, sizeof request, &fds,
			      saving_holds() ? NEVER : clock_after(SESSION_GAP)) == 0) {
		struct mounter_reply reply = { 0 };
		struct iovec parts[2] = { { &reply, sizeof reply } };

		alarm(STEP_SECONDS);
		reply.failed_step = perform(channel, &request, &reply, &fds, &parts[1]);
		reply.error = errno;

		int r = socket_send(channel, parts, &fds, NEVER);

		fds.n = 0;
		alarm(0);
		if (r < 0 || reply.failed_step)
			break;
	}
	saving_release();
	remove_area_of(getpid());
}

/*
 * The logger's one request, on a socket of its own: that the broker's account may write in a log
 * directory that was made again, and this group read it. It finds out for itself whether it worked.
 */
static void serve_logger(int channel)
{
	gid_t auditors;

	alarm(STEP_SECONDS);
	if (socket_receive(channel, &auditors, sizeof auditors, NULL, NEVER) == 0)
		logs_offer(files.log_dir, broker_uid, auditors);
}

/* In a child, if a channel has come. False once the peer has gone. */
static bool serve_next(int peer, void (*serve_channel)(int channel))
{
	OWNED_FD int channel = socket_accept_channel(peer, clock_now());

	if (channel >= 0 && fork() == 0) {
		close(STDIN_FILENO);
		close(SECOND_SOCKET);
		serve_channel(channel);
		_exit(0);
	}
	return channel != -ECONNRESET;
}

/* A child that was killed could not clean up. */
static void reap(int options)
{
	for (pid_t child; (child = waitpid(-1, NULL, options)) > 0;)
		remove_area_of(child);
}

/* What an earlier mounter left when it was killed. */
static void remove_old_areas(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int root = open(staging_root, O_PATH | O_CLOEXEC);
	strings names;

	directory_list(&arena, root, &names);
	EACH(name, names) {
		saving_release_noted(staging_root, *name);
		staging_remove(staging_root, *name);
	}
}

int main(int argc, char **argv)
{
	sigset_t children;

	if (argc != 8)
		errx(1, "gangwayd starts this program");
	staging_root = argv[1];
	files = (struct roots_files){ argv[2], argv[3], argv[4], argv[5],
				      (gid_t)strtoul(argv[7], NULL, 10) };
	snprintf(storage, sizeof storage, "%s/" STORAGE_DIR, files.state_dir);
	broker_uid = (uid_t)strtoul(argv[6], NULL, 10);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);

	struct pollfd watched[] = { { STDIN_FILENO, POLLIN, 0 },
				    { signalfd(-1, &children, SFD_CLOEXEC), POLLIN, 0 },
				    { SECOND_SOCKET, POLLIN, 0 } };

	drop_privileges(&(struct privileges){
		.capabilities = 1U << CAP_SYS_ADMIN | 1U << CAP_SETUID | 1U << CAP_SETGID });
	remove_old_areas();
	if (watched[1].fd < 0 || filter_mounter() < 0)
		errx(1, "cannot load the system call filter");
	while (poll(watched, ARRAY_LEN(watched), -1) >= 0 || errno == EINTR) {
		struct signalfd_siginfo info;

		if (watched[1].revents && read(watched[1].fd, &info, sizeof info) > 0)
			reap(WNOHANG);

		if (watched[2].revents && !serve_next(SECOND_SOCKET, serve_logger))
			watched[2].fd = -1;
		if (!serve_next(STDIN_FILENO, serve))
			break;
	}
	reap(0);
	_exit(0);
}
