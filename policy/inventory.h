/* The machine's devices, in memory. */
#pragma once

#include "common/arena.h"

/*
 * One GPU has several names: its number, its UUID, and "all". So whatever counts devices, or keeps
 * them apart, goes by their units: one name for each thing that cannot be divided further.
 */
struct device {
	const char *name;
	strings nodes; /* its own, without those that its whole file shares */
	strings units;
	const char *adds_groups; /* the file, if that gives its sandbox more groups; or NULL */
};

struct inventory {
	LIST(struct device) devices;
	strings faults; /* the files that could not be read, in words */
};

/* NULL if there is none. */
const struct device *inventory_find(const struct inventory *inventory, const char *name);
bool device_is_gpu(const struct device *device);
bool device_matches(strings patterns, const char *name);

#define NO_CDI                                                                                     \
	"the engine has no CDI, by which devices are named; ask the administrator for Docker 25 "  \
	"or later, with \"features\": {\"cdi\": true} in its settings"
