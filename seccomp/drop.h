/* Giving up root. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct privileges {
	uid_t uid;
	gid_t gid;
	gid_t extra_group;     /* the only supplementary group; `gid` again for none other */
	uint64_t capabilities; /* kept, and all that the bounding set keeps; for uid 0 only */
};

/* Reads the result back, and exits if anything is not as asked. */
void drop_privileges(const struct privileges *kept);
void drop_to_nobody(void);
/* Stays root, with those of these that the service was given. What needs another then fails. */
void drop_to_root_with(uint64_t capabilities);
