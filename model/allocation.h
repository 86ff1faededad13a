/*
 * An allocation: processors, memory and devices that a user holds under an ID. Root's own launcher
 * keeps each as a file in the run directory, so that it can begin or end while the broker is down.
 * The broker reads them.
 */
#pragma once

#include "common/json.h"

/* In the run directory. It is the broker's, so only files that root owns count there. */
#define ALLOCATIONS_DIR "allocations"
#define ALLOCATION_SUFFIX ".json"
/* Beside the allocations' files: a change that the broker has yet to be told, as JSON. */
#define ALLOCATION_NEWS_SUFFIX ".news"
/* In the run directory too, for everyone to see: root makes allocations on this machine. */
#define ALLOCATIONS_MARKER "allocations-in-use"
/* In the own directory of a sandbox that has one: the IDs of its allocation and its container. */
#define GUEST_ALLOCATION_FILE "allocation"
#define GUEST_CONTAINER_FILE "container"

#define LONGEST_ALLOCATION_FILE (64 * KIB)
#define DEVICE_PATTERN_EXPECTED                                                                    \
	"a CDI name such as nvidia.com/gpu=0, or a pattern such as \"nvidia.com/gpu=*\""

struct allocation {
	const char *id, *owner_name, *cpuset;
	uint32_t owner;
	uint64_t memory;
	strings devices;
	int64_t began; /* on the wall clock */
};
typedef LIST(struct allocation) allocations;

struct allocation_change {
	const char *action; /* "begin" or "end" */
	const char *at;	    /* the date, for a record that comes late */
	struct allocation allocation;
};

bool allocation_id_valid(const char *id);
/* VENDOR/CLASS=NAME. None can be taken for a path or an option. */
bool device_name_valid(const char *name);
/* The same, where NAME may have stars. */
bool device_pattern_valid(const char *pattern);
/* The processors in a list such as "0-3,8", or 0 if it is none. */
uint32_t cpuset_count(const char *list);

/* As records and `allocation ls` have it. */
void allocation_add_json(json *object, const struct allocation *allocation);
/* The text of its file, which is good until the machine's next boot. */
const char *allocation_encode(struct arena *arena, const struct allocation *allocation);
MUST_USE bool allocation_decode(struct arena *arena, const char *text,
				struct allocation *allocation);

/* The text of a file that ends in ALLOCATION_NEWS_SUFFIX. */
const char *allocation_change_encode(struct arena *arena, const struct allocation_change *change);
MUST_USE bool allocation_change_decode(struct arena *arena, const char *text,
				       struct allocation_change *change);

/* The text of a file of root's in that directory. NULL with errno otherwise. */
const char *allocation_file_read(struct arena *arena, int directory, const char *name);
/* False with ENOENT if there surely is none. */
MUST_USE bool allocation_read(struct arena *arena, int directory, const char *id,
			      struct allocation *allocation);
