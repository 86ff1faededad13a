/* The order is the broker's. A user has chosen the names of the sandbox and the repositories,
 * within the policy's grammar. */
#include "minter/command.h"

#include "common/trusted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MAX_OUTPUT (32 * KIB)

static bool set_variables(struct arena *arena, const struct mint_order *order, int64_t timeout)
{
	const struct pair told[] = {
		{ "GANGWAY_CREDENTIAL", order->credential },
		{ "GANGWAY_USER", order->user },
		{ "GANGWAY_UID", arena_format(arena, "%u", order->uid) },
		{ "GANGWAY_PROFILE", order->profile },
		{ "GANGWAY_SANDBOX", order->sandbox },
		{ "GANGWAY_SANDBOX_ID", order->sandbox_id },
		{ "GANGWAY_REPOS", strings_join(arena, order->repos, " ") },
		{ "GANGWAY_TIMEOUT", arena_format(arena, "%d", (int)(timeout / SECOND)) },
	};

	for (size_t i = 0; i < ARRAY_LEN(told); i++)
		if (setenv(told[i].name, told[i].value, 1) < 0)
			return false;
	return true;
}

/* In a session of its own, so that all that it starts can be ended. Returns an errno. */
static int spawn(const char *command, int out, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);

	const int error = posix_spawn(pid, command, &actions, &attributes,
				      (char *[]){ (char *)command, NULL }, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

/* Until it has exited and all that it wrote is read. The pipe itself never ends, since we hold its
 * other end. */
static const char *collect(struct arena *arena, pid_t pid, int in, int64_t deadline,
			   struct bytes *output)
{
	OWNED_FD int end = (int)syscall(SYS_pidfd_open, pid, 0);
	/* Its end first, so that nothing can be written between the two looks. */
	struct pollfd watched[] = { { end, POLLIN }, { in, POLLIN } };
	char *text = arena_alloc(arena, MAX_OUTPUT + 1);

	if (end < 0)
		return "cannot be watched";
	for (*output = (struct bytes){ text }; output->size <= MAX_OUTPUT;) {
		if (poll(watched, ARRAY_LEN(watched), clock_left(deadline)) <= 0 ||
		    clock_now() >= deadline)
			return "took too long; mend it, or raise --timeout";
		if (!watched[1].revents)
			return NULL;

		const ssize_t n = read(in, text + output->size, MAX_OUTPUT + 1 - output->size);

		output->size += n > 0 ? (uint32_t)n : 0;
	}
	return "printed more than 32 KiB";
}

const char *command_run(struct arena *arena, const struct mint_order *order, int64_t timeout,
			struct bytes *output)
{
	char culprit[PATH_MAX];
	int ends[2], status = 0, error = -path_check_trusted(order->command, culprit);
	pid_t pid = 0;

	/* Whoever could change it would have every key that this account can read. */
	if (error == EPERM)
		return arena_format(
			arena, "is not run, since someone other than root can change %s", culprit);
	if (error || !set_variables(arena, order, timeout) || pipe2(ends, O_CLOEXEC) < 0)
		return arena_format(arena, "cannot be run: %s", strerror(error ?: errno));

	OWNED_FD int in = ends[0];
	OWNED_FD int out = ends[1];

	if ((error = spawn(order->command, out, &pid)))
		return arena_format(arena, "cannot be run: %s", strerror(error));

	const char *fault = collect(arena, pid, in, clock_after(timeout), output);

	kill(-pid, SIGKILL);
	waitpid(pid, &status, 0);
	if (fault || !status)
		return fault;
	return WIFEXITED(status) ? arena_format(arena, "exited with %d", WEXITSTATUS(status))
				 : arena_format(arena, "died of signal %d", WTERMSIG(status));
}
