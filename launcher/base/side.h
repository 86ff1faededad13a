/* A second process, for a job that must go on beside ours, and that may end at any failure. */
#pragma once

#include "launcher/base/launcher.h"

#include <sys/types.h>

/* In memory that both share. */
struct side {
	pid_t process;
	struct problem problem; /* if it has died of one */
	char words[4 * KIB];	/* the advice for that; otherwise whatever the job leaves there */
};

/* Returns in both. The new one has `is_there` set, and must end with _exit or `die`. */
struct side *side_start(bool *is_there);
/* False if it has failed, with `problem` and `problem_advice` set. */
MUST_USE bool side_await(struct side *side);
