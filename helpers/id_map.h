/* The map of an ID-mapped mount, which the kernel takes in the form of a user namespace. */
#pragma once

#include <stdint.h>

struct id_map {
	uint32_t uid, gid, mapped_uid, mapped_gid; /* the first on the disk, and as they appear */
	uint32_t count;
};

/* A user namespace that maps only those, or -1. It stays open until another is asked for. */
int id_map_for(struct id_map map);
