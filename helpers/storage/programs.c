/* The machine's own mke2fs, cp, chown, du and rm, which are made for trees that anyone wrote. */
#include "helpers/storage/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static bool become(struct program program)
{
	return (!program.users || setns(program.users, CLONE_NEWUSER) == 0) &&
	       (!program.is_another ||
		(setgroups(0, NULL) == 0 && setresgid(program.id, program.id, program.id) == 0 &&
		 setresuid(program.id, program.id, program.id) == 0));
}

int program_run(struct program program)
{
	const char *what = format("run %s", program.argv[0]);
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		/* Its complaints would put users' file names in the journal. */
		int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);

		/* Once we have gone, so has our lock, and it must not go on without that. */
		if (dup2(program.output ? program.output : nothing, STDOUT_FILENO) >= 0 &&
		    dup2(nothing, STDERR_FILENO) >= 0 && become(program) &&
		    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0)
			execvp(program.argv[0], (char *const *)program.argv);
		_exit(STATUS_NOT_FOUND);
	}
	need(child > 0 && waitpid(child, &status, 0) == child, what);
	errno = WIFEXITED(status) ? ENOENT : EINTR;
	need(WIFEXITED(status) && WEXITSTATUS(status) != STATUS_NOT_FOUND, what);
	errno = EIO;
	return WEXITSTATUS(status);
}
