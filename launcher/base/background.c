#include "launcher/base/background.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/wait.h>

const char *background_launcher;

static const char *const *ended(const char *first, strings texts)
{
	strings all = { 0 };

	if (first)
		strings_add(memory, &all, first);
	EACH(text, texts)
		strings_add(memory, &all, *text);
	strings_add(memory, &all, NULL);
	return all.v;
}

static _Noreturn void become(const struct background *process)
{
	int nothing = open("/dev/null", O_RDWR), count = (int)process->fd_count;
	int *copies = arena_alloc(memory, process->fd_count * sizeof *copies);

	/* Out of the way first, since one may have the number that another is to get. */
	for (int i = 0; i < count; i++)
		copies[i] = fcntl(process->fds[i] < 0 ? nothing : process->fds[i], F_DUPFD, count);
	for (int i = 0; i < count; i++)
		dup2(copies[i], i);
	if (close_range((unsigned)count, ~0U, 0) == 0 && chdir("/") == 0)
		execve(process->program	     ? process->program
		       : background_launcher ? background_launcher
					     : "/proc/self/exe",
		       (char *const *)ended("gangway", process->words),
		       (char *const *)ended(NULL, process->environment));
	_exit(STATUS_REFUSED);
}

void background_start(struct background process)
{
	pid_t child = fork();

	if (child == 0) {
		if (setsid() >= 0 && fork() == 0)
			become(&process);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
}

const char *background_program_beside(const char *name)
{
	char path[PATH_MAX] = "";

	(void)!readlink("/proc/self/exe", path, sizeof path - 1);
	return format("%s/%s", dirname(path), name);
}

const char *background_newer_program(void)
{
	static const char mark[] = " (deleted)";
	char path[PATH_MAX] = "";

	if (readlink("/proc/self/exe", path, sizeof path - 1) < 0 || !text_ends_with(path, mark))
		return NULL;
	path[strlen(path) - strlen(mark)] = 0;
	return access(path, X_OK) == 0 ? arena_string(memory, path) : NULL;
}

void background_become(const char *name, const char *first, char **words)
{
	const char *program = background_program_beside(name);
	strings argv = { 0 };

	strings_add(memory, &argv, name);
	if (first)
		strings_add(memory, &argv, first);
	do
		strings_add(memory, &argv, *words);
	while (*words++);
	execv(program, (char *const *)argv.v);
	die(ERROR_CANNOT_RUN, "cannot run %s: %s; ask the administrator to install it", program,
	    strerror(errno));
}
