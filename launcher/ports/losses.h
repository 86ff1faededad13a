/*
 * The connections that a sandbox's ports and links could not carry. A forwarder has nobody to tell,
 * so it counts them in a file of its owner's, which it keeps locked for as long as it lives.
 */
#pragma once

#include "ipc/launcher.h"

struct losses {
	uint64_t turned_away; /* not the owner's, or closed before the kernel could say whose */
	uint64_t refused;     /* by a link that nothing listened at */
	uint64_t cut;
	bool forwarder_is_gone; /* only as it is read */
};

/* A new file, locked, for the forwarder. `reader` gets a second descriptor of it. */
int losses_create(const struct sandbox_info *sandbox, int *reader);
/* Through a descriptor that has the lock, and through one that has not. */
struct losses losses_counts(int fd);
struct losses losses_read(int fd);
void losses_write(int fd, const struct losses *losses);
void losses_remove(int fd);

/* For `ps`. Empty for another user's sandbox. */
struct losses losses_of(const struct sandbox_info *sandbox);
/* A sentence for each kind that there is. */
strings losses_remarks(const struct losses *losses, const char *sandbox);
