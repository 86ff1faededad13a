/*
 * An exec takes three requests, each with a worker of its own. So it lies in memory that all of one
 * server's processes share, and its variables in no file. The oldest that does not run gives way.
 */
#pragma once

#include "common/wire.h"
#include "launcher/base/launcher.h"
#include "model/spec.h"

#include <stdatomic.h>
#include <sys/ioctl.h>

enum exec_state { EXEC_FREE, EXEC_FILLING, EXEC_WAITING, EXEC_RUNNING, EXEC_DETACHED, EXEC_ENDED };

struct exec {
	_Atomic enum exec_state state;
	char id[CONTAINER_ID_SIZE], container[CONTAINER_ID_SIZE];
	pid_t worker; /* while it runs */
	uint32_t status;
	size_t body_size;
	bool tty, takes_input, hides[2];
	volatile struct winsize console;
};

/* Before the server has any other process. */
void execs_prepare(void);
/* These end the process on failure. The first leaves it as EXEC_FILLING. */
struct exec *exec_new(struct bytes body);
struct exec *exec_named(const char *id);
/* Once: marks it as running here, and wipes its body. */
struct bytes exec_take(struct exec *exec);
