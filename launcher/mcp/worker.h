/*
 * Each call that needs the broker runs in a process of its own. So calls overlap, a failure ends
 * only that call, and killing it ends its command and all that the command started. One that has
 * not failed is kept for the next call, which a fork would slow.
 */
#pragma once

#include "common/json.h"
#include "common/wire.h"

#include <poll.h>

typedef LIST(struct pollfd) watch_list;

/* Returns the tool's result. One that fails tells that itself, and exits. */
typedef json *work(json *arguments);

struct worker {
	pid_t pid; /* 0 before it starts, and once it has been let go */
	int channel, output;
	bool is_reusable;
	struct arena arena;
	struct wire received;
};

/* Its stdout leads to `output` if that is wanted. */
MUST_USE bool worker_start(struct worker *worker, bool wants_output, work *task, json *arguments);
void worker_watch(const struct worker *worker, struct arena *arena, watch_list *watched);
/* The next thing that it has told, or NULL. Sets `*ended` if no more can come. */
json *worker_next(struct worker *worker, bool *ended);
/* With a signal of 0, it has told its result. */
void worker_release(struct worker *worker, int signal);

/* In the worker. Takes it over. */
void worker_tell(json *value);
/* What the worker has said on stderr as a warning, which a client would not show its model. */
strings worker_warnings(void);
