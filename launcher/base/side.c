#include "launcher/base/side.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

static struct side *own;

static void leave_problem(const struct problem *problem)
{
	own->problem = *problem;
	snprintf(own->words, sizeof own->words, "%s", strings_join(memory, problem_advice, "\n"));
	fflush(stdout);
	_exit(1);
}

struct side *side_start(bool *is_there)
{
	struct side *side =
		mmap(NULL, sizeof *side, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t process = side == MAP_FAILED ? -1 : fork();

	if (process < 0)
		die(ERROR_BUSY, "cannot start a process: %s; try again later", strerror(errno));
	if ((*is_there = process == 0)) {
		own = side;
		take_failure = leave_problem;
	} else {
		side->process = process;
	}
	return side;
}

bool side_await(struct side *side)
{
	int status = 0;

	while (waitpid(side->process, &status, 0) < 0 && errno == EINTR)
		continue;
	if (!status)
		return true;
	if (!side->problem.code)
		problem_set(&side->problem, ERROR_CANNOT_RUN,
			    "it was ended before it had finished; try again");
	for (char *rest = side->words, *line; (line = strsep(&rest, "\n")) && *line;)
		strings_add(memory, &problem_advice, line);
	return false;
}
