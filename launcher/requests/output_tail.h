/* What the broker keeps of a main job once its sandbox has gone. */
#pragma once

#include "launcher/requests/builtins.h"

struct output_tail {
	bool found, cut;
	struct job_info job;
	uint64_t dropped;
	const char *text;     /* its last output, as ipc/builtin.h describes that */
	strings earlier;      /* the same, of a kept container's runs before that */
	refused_list refused; /* by the proxy, in all of the sandbox's life */
};

/* A question leaves no denial on record, as a command for a sandbox that has gone would. */
struct output_tail output_tail_of(const char *sandbox, const char *job);
/* Of the runs that have ended, for a kept container that runs again. */
struct output_tail output_tail_before(const char *kept);
MUST_USE bool output_tail_print(const struct output_tail *tail, struct log_options options,
				struct problem *problem);
