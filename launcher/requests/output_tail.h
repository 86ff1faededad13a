/* What the broker keeps of a main job once its sandbox has gone. */
#pragma once

#include "launcher/requests/builtins.h"

struct output_tail {
	bool found, cut;
	struct job_info job;
	uint64_t dropped;
	const char *text;     /* its last output, as ipc/builtin.h describes that */
	refused_list refused; /* by the proxy, in all of the sandbox's life */
};

/* A question leaves no denial on record, as a command for a sandbox that has gone would. */
struct output_tail output_tail_of(const char *sandbox, const char *job);
MUST_USE bool output_tail_print(const struct output_tail *tail, struct log_options options,
				struct problem *problem);
