/* The machine's devices, from the CDI files that its vendors' tools write and the engine reads. */
#pragma once

#include "policy/inventory.h"

/* `folders` has colons between them. A later one's device replaces an earlier one's. */
struct inventory cdi_read(struct arena *arena, const char *folders);
/* The same in two steps, for a reader that gives up all other paths in between. */
strings cdi_files(struct arena *arena, const char *folders, strings *faults);
void cdi_read_files(struct arena *arena, strings paths, struct inventory *inventory);

/* After the file's name. */
#define CDI_ADDS_GROUPS                                                                            \
	"has additionalGids, which Docker 29.5 and later give to the sandbox, and a sandbox with " \
	"groups that are not its owner's is refused; the administrator takes them out, as "        \
	"'nvidia-ctk cdi generate --feature-flag=no-additional-gids-for-device-nodes' does"
