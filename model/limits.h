/* A sandbox's limits, and sizes, times and CPU counts as people read them. */
#pragma once

#include "common/arena.h"

/* In thousandths of a CPU, bytes, processes, bytes and milliseconds. 0 is "not given". */
enum limit {
	LIMIT_CPUS,
	LIMIT_MEMORY,
	LIMIT_PIDS,
	LIMIT_DISK,
	LIMIT_TIMEOUT,
	LIMIT_IDLE,
	LIMIT_LIFETIME,
	LIMIT_COUNT
};

extern const char *const limit_names[];

const char *limit_format(struct arena *arena, enum limit limit, uint64_t value);

/* Parses a value of one of the limits: "1.5", "512m", "5GiB", "90", "2h". Zero is accepted. */
MUST_USE bool limit_parse(enum limit limit, const char *text, uint64_t *value);
const char *limit_example(enum limit limit);
