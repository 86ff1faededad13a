/* This process's mount table. */
#pragma once

#include "common/arena.h"

struct mount_entry {
	uint64_t id, parent;
	const char *device; /* "major:minor" */
	const char *root;   /* the directory of that file system which is mounted */
	const char *point;
};
typedef LIST(struct mount_entry) mount_table;

MUST_USE bool mountinfo_read(struct arena *arena, mount_table *table);
/* The same where /proc is out of reach, from a descriptor of /proc/self. */
MUST_USE bool mountinfo_read_at(struct arena *arena, int process, mount_table *table);
