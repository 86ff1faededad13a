/* No container depends on this process, and nor does a connection once it has its own. */
#include "launcher/api/listener.h"

#include "common/directory.h"
#include "launcher/api/connection.h"
#include "launcher/api/execs.h"
#include "launcher/api/outflow.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/background.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <microhttpd.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Linux has had it since 5.14, and not every set of headers. */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

#define MOST_CONNECTIONS 512
#define SHORTAGE_PAUSE 50

static int open_lock(const char *path, int flags)
{
	return open(format("%s" API_LOCK_SUFFIX, path), O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags,
		    0600);
}

pid_t listener_process(const char *path)
{
	OWNED_FD int file = open_lock(path, 0);
	struct flock lock = { F_WRLCK };

	return fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

void listener_remove(const char *path)
{
	unlink(path);
	unlink(format("%s" API_LOCK_SUFFIX, path));
}

static _Noreturn void cannot_listen(const char *path)
{
	die(ERROR_BAD_USAGE,
	    "cannot listen at %.300s: %s; give --socket a path of under 107 bytes in a directory "
	    "of yours, where no other file is",
	    path, strerror(errno));
}

int listener_open(const char *path)
{
	OWNED_FD int earlier = socket_connect(path, clock_after(SECOND));
	struct sockaddr_un address;
	struct stat st;

	if (earlier >= 0)
		return -1;
	directory_make(dirname(arena_string(memory, path)), 0700);
	if (lstat(path, &st) == 0 && (!S_ISSOCK(st.st_mode) || st.st_uid != getuid())) {
		errno = EEXIST;
		cannot_listen(path);
	}

	const int listener = socket_for(path, SOCK_NONBLOCK, &address);
	/* It stays open, and so locked. Another machine that shares the directory may have it. */
	const int lock = listener < 0 ? -1 : open_lock(path, O_CREAT);

	if (lock >= 0 && fcntl(lock, F_SETLK, &(struct flock){ F_WRLCK }) < 0) {
		close(listener);
		close(lock);
		return -1;
	}

	const mode_t mask = umask(0177);

	if (lock < 0 || (unlink(path) < 0 && errno != ENOENT) ||
	    bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		cannot_listen(path);
	umask(mask);
	return listener;
}

/*
 * The kernel makes our end of a connection in the client's network namespace. 0 if it does not say.
 */
static uint64_t network_of(int socket)
{
	uint64_t cookie = 0;

	getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){ sizeof cookie });
	return cookie;
}

/* A sandbox may have its owner's uid, but never their network namespace. */
static bool is_owner(int client, uint64_t network)
{
	struct ucred peer;

	/* All of a sandbox's users have its Docker, and nobody else can reach that. */
	if (launcher_is_inside())
		return true;
	return getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) ==
		       0 &&
	       peer.uid == getuid() && network && network_of(client) == network;
}

static _Noreturn void serve(int client, uint64_t network, bool has_room)
{
	struct problem problem;

	signal(SIGCHLD, SIG_DFL);
	/* What is under way outlasts the server, and so the keys that end it on a terminal. */
	setsid();
	if (!is_owner(client, network)) {
		problem_set(&problem, ERROR_NOT_PERMITTED,
			    "this socket answers only its owner, from outside any sandbox; get "
			    "your own with 'gangway api enable'");
		connection_refuse(client, MHD_HTTP_FORBIDDEN, &problem);
	} else if (!has_room) {
		problem_set(&problem, ERROR_BUSY, "the server has %d connections; close some",
			    MOST_CONNECTIONS);
		connection_refuse(client, MHD_HTTP_SERVICE_UNAVAILABLE, &problem);
	} else {
		connection_serve(client);
	}
	client_take_leave(client);
	_exit(0);
}

/* The broker takes no request of an earlier release. A waiting connection stays in the backlog. */
static void follow_upgrade(int listener)
{
	const struct arena lasting = launcher_set_memory_aside();
	const char *newer = background_newer_program();

	if (newer && (listener == INHERITED_FD || dup2(listener, INHERITED_FD) >= 0) &&
	    fcntl(INHERITED_FD, F_SETFD, 0) == 0)
		execv(newer, (char *[]){ (char *)API_PROGRAM, (char *)INHERITED_WORD, NULL });
	launcher_restore_memory(lasting);
}

/* Whoever opened the socket for us may still have the lock for a moment. */
static void take_lock(int listener)
{
	struct sockaddr_un address = { 0 };

	getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof address - 1 });
	fcntl(open_lock(address.sun_path, O_CREAT), F_SETLKW, &(struct flock){ F_WRLCK });
}

static void wake(int unused)
{
	(void)unused;
}

void listener_serve(int listener, int alive)
{
	const uint64_t network = network_of(listener);
	size_t connections = 0;

	/* No worker may read a terminal, or depend on the shell that started us. */
	OWNED_FD int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	umask(022);
	take_lock(listener);
	execs_prepare();
	fcntl(listener, F_SETFL, O_NONBLOCK);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = wake }, NULL);
	for (struct pollfd watched[] = { { listener, POLLIN }, { alive, POLLIN } };
	     poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[1].revents;) {
		while (waitpid(-1, NULL, WNOHANG) > 0)
			connections -= connections > 0;
		if (alive < 0)
			follow_upgrade(listener);

		OWNED_FD int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		const pid_t child = client < 0 ? -1 : fork();

		if (child == 0) {
			fds_close(&(struct fds){ { listener, alive }, alive < 0 ? 1 : 2 });
			serve(client, network, connections < MOST_CONNECTIONS);
		}
		connections += child > 0;
		if (child < 0 && errno != EAGAIN && errno != EINTR)
			poll(NULL, 0, SHORTAGE_PAUSE);
	}
}
