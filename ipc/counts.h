/*
 * The file in the run directory that the logger writes and `gangway metrics` reads: one JSON
 * object.
 */
#pragma once

#include <stdint.h>

#define COUNTS_DIR "counts" /* for root and the auditors */
#define COUNTS_NAME "counts.json"

/* Its "syncs" counts those that took at most each of these. */
static const struct {
	const char *seconds;
	int64_t microseconds;
} sync_buckets[] = { { "0.001", 1000 }, { "0.005", 5000 },  { "0.025", 25000 }, { "0.1", 100000 },
		     { "0.5", 500000 }, { "2.5", 2500000 }, { "10", 10000000 } };
