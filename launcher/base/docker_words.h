/* Times and signals as Docker's options and Dockerfiles write them. */
#pragma once

#include "common/arena.h"

/* Such as 500ms, 1.5s or 1m30s. */
MUST_USE bool docker_duration(const char *text, uint64_t *nanoseconds);
/* By name, with or without SIG, or by number; 0 for any other. */
int signal_named(const char *name);
/* On the wall clock, from seconds since 1970, a duration before now, or a date as in RFC 3339. */
MUST_USE bool docker_moment(const char *text, int64_t *milliseconds);
