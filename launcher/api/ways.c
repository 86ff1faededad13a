#include "launcher/api/ways.h"

#include "launcher/api/listener.h"
#include "launcher/api/outflow.h"
#include "launcher/base/api_socket.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/resources.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* It ends with this process, whatever that becomes. Returns its socket. */
static const char *start_server(void)
{
	const char *path = format("%s.%.8s", api_usual_socket(true), random_id());
	OWNED_FD int listener = listener_open(path),
		     client = (int)syscall(SYS_pidfd_open, getpid(), 0);
	const pid_t server = listener < 0 || client < 0 ? -1 : fork();

	if (server < 0)
		die(ERROR_CANNOT_RUN, "cannot start a server: %s; try again", strerror(errno));
	if (server > 0)
		return path;
	/* Ctrl-C is for the client, which then needs the server to stop its containers. */
	setsid();
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	listener_serve(listener, client);
	listener_remove(path);
	_exit(0);
}

/* Where Docker's own program looks for it, and then on PATH. */
int ways_compose(struct args *args)
{
	const char *const places[] = { format("%s/cli-plugins/", api_docker_directory()),
				       "/usr/local/lib/docker/cli-plugins/",
				       "/usr/local/libexec/docker/cli-plugins/",
				       "/usr/lib/docker/cli-plugins/",
				       "/usr/libexec/docker/cli-plugins/",
				       "" };
	strings argv = { 0 };

	strings_add(memory, &argv, "docker-compose");
	do
		strings_add(memory, &argv, *args->next);
	while (*args->next++);
	setenv("DOCKER_HOST", format("unix://%s", start_server()), true);
	setenv("DOCKER_BUILDKIT", "0", true);
	for (const char *const *name =
		     WORDS("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH");
	     *name; name++)
		unsetenv(*name);
	signal(SIGPIPE, SIG_DFL);
	for (size_t i = 0; i < ARRAY_LEN(places); i++)
		execvp(format("%sdocker-compose", places[i]), (char *const *)argv.v);
	die(ERROR_NOT_FOUND,
	    "Compose is not installed; ask the administrator for the package docker-compose, "
	    "version 2 or later, or put its program in ~/.docker/cli-plugins");
}

/* Until `from` ends. */
static void pass_on(int from, int to)
{
	static char buffer[OUTFLOW_ROOM];

	for (ssize_t size; (size = read(from, buffer, sizeof buffer)) > 0 &&
			   fd_write_all(to, buffer, (size_t)size) == 0;)
		continue;
}

/* A client's requests come over several connections, so an exec needs the server that all share. */
int ways_dial(struct args *args)
{
	const char *path = api_enabled_socket();
	const int server = path ? socket_connect(path, clock_after(SECOND)) : -1;

	args_expect(args, 0, 0, "");
	if (server < 0)
		die(ERROR_BROKER_UNAVAILABLE, "no Engine API answers for you on this machine; log "
					      "in there, and run 'gangway api enable'");
	fcntl(server, F_SETFL, 0);

	const pid_t sender = fork();

	if (sender == 0) {
		close(STDOUT_FILENO);
		pass_on(STDIN_FILENO, server);
		_exit(shutdown(server, SHUT_WR) < 0);
	}
	if (sender > 0)
		pass_on(server, STDOUT_FILENO);
	return sender < 0 || kill(sender, SIGKILL) < 0;
}
