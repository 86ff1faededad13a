#include "launcher/build/archiver.h"

#include "launcher/base/background.h"
#include "launcher/base/program.h"
#include "launcher/base/scratch.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

/* `streams` become its first three descriptors, where they are not -1. Returns its status. */
static int run(const char *const *words, const int streams[3])
{
	const char *program = background_program_beside(ARCHIVE_PROGRAM);
	strings argv = program_words(WORDS(ARCHIVE_PROGRAM), words);
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t child;

	strings_add(memory, &argv, NULL);
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (streams[fd] >= 0)
			posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);

	const int error = posix_spawn(&child, program, &actions, NULL, (char **)argv.v, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (error)
		die(ERROR_CANNOT_RUN, "cannot run %s: %s; ask the administrator to install it",
		    program, strerror(error));
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

/* On stderr it leaves its warnings, a line each, and last the cause of a failure. */
static int unpack_elsewhere(const struct layer_writer *writer, int fd, const char *name)
{
	OWNED_FD int said = scratch_file();
	const int status = run(WORDS(ARCHIVE_UNPACK, name), (int[]){ fd, writer->fd, said });
	const bool has_failed = status && status != ARCHIVE_IS_NONE;

	lseek(fd, 0, SEEK_SET);
	lseek(said, 0, SEEK_SET);

	const char *text = text_or_empty(arena_read(memory, said, 16 * MIB, &(size_t){ 0 })),
		   *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;

	fd_write_all(STDERR_FILENO, text, (size_t)(last - text));
	if (has_failed)
		problem_set(writer->problem, ERROR_BAD_VALUE, "%s",
			    *last ? last : ARCHIVE_PROGRAM " has died; tell the administrator");
	return has_failed ? -1 : !status;
}

int (*archiver_unpack)(const struct layer_writer *writer, int fd,
		       const char *name) = unpack_elsewhere;

void archiver_call(const char *const *words, int input, int output)
{
	if (input >= 0)
		lseek(input, 0, SEEK_SET);

	const int status = run(words, (int[]){ input, output, -1 });

	if (status)
		launcher_finish(status);
}
