/*
 * In RESOURCES_DIR, each user has a directory named by their uid. It has KEY.volume, KEY.network
 * and KEY.container, and for each run of a kept container SHORT_ID.ending and SHORT_ID.output. None
 * holds a credential's value.
 */
#pragma once

#include "model/problem.h"
#include "model/resource.h"

MUST_USE bool resource_file_write(struct resource *resource, struct problem *problem);
/* With those of its runs. */
MUST_USE bool resource_file_remove(const struct resource *resource, struct problem *problem);

/* It waits for a few seconds at most. `output` may be empty. */
void run_file_write(uint32_t owner, const char *short_id, struct run_ending *ending,
		    const char *output);
void run_file_remove(uint32_t owner, const char *short_id);
/* Waits until all that was handed over so far can be read. */
MUST_USE bool resource_files_flush(struct problem *problem);

/* These read the disk on the caller's thread, and so are never called on the way of a stop. */

MUST_USE bool resource_files_read(struct arena *arena, uint32_t owner, resources *all,
				  struct problem *problem);
/* Empty if there is none. */
const char *run_file_read_output(struct arena *arena, uint32_t owner, const char *short_id);

typedef LIST(uint32_t) uids;
uids resource_files_owners(struct arena *arena);
