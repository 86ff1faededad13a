#include "launcher/base/program.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

strings program_words(const char *const *first, const char *const *then)
{
	strings words = { 0 };

	while (*first)
		strings_add(memory, &words, *first++);
	while (then && *then)
		strings_add(memory, &words, *then++);
	return words;
}

static struct bytes all_of(int file)
{
	size_t size = 0;
	const char *data = lseek(file, 0, SEEK_SET) ? NULL : arena_read(memory, file, GIB, &size);

	if (!data)
		die(ERROR_TOO_LARGE, "cannot keep a program's output: %s; ask for less at once",
		    strerror(errno));
	return (struct bytes){ data, (uint32_t)size };
}

/* Its streams are files in memory, so neither side ever waits for the other. */
struct program_result program_run(strings argv, struct bytes input)
{
	OWNED_FD int in = memfd_create("stdin", MFD_CLOEXEC);
	OWNED_FD int out = memfd_create("stdout", MFD_CLOEXEC);
	OWNED_FD int errors = memfd_create("stderr", MFD_CLOEXEC);
	const char **words = arena_list(memory, argv.n + 1, sizeof *words);
	posix_spawn_file_actions_t actions;
	int status = 0, error = -fd_write_all(in, input.data, input.size);
	pid_t child;

	memcpy(words, argv.v, argv.n * sizeof *words);
	lseek(in, 0, SEEK_SET);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	if (!error)
		error = posix_spawnp(&child, *words, &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	while (!error && waitpid(child, &status, 0) < 0)
		error = errno == EINTR ? 0 : errno;
	if (error)
		return (struct program_result){ STATUS_NOT_FOUND,
						{ "" },
						format("cannot run %s: %s", *words,
						       strerror(error)) };
	return (struct program_result){ WIFEXITED(status) ? WEXITSTATUS(status)
							  : STATUS_SIGNALLED + WTERMSIG(status),
					all_of(out), launcher_trim(all_of(errors).data) };
}
