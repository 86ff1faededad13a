/* Who is at the other end of a socket: ids from the kernel, and names from the account look-up. */
#pragma once

#include "ipc/accounts.h"

/* Fills in the ids: the primary group first, each group once. Names stay empty. */
MUST_USE bool accounts_identify(struct arena *arena, int fd, struct caller *peer, int *pid);

/*
 * Adds the name, the home, and enough names of groups for this policy to find the right grant. A
 * caller must have been through here with a policy before that one decides anything for them.
 */
MUST_USE bool accounts_name(struct arena *arena, struct caller *caller, const struct policy *policy,
			    struct problem *problem);
/* Adds what names it can get quickly, for people to read. */
void accounts_name_all(struct arena *arena, struct caller *caller);
/* Turns the question into its answer, with no cache. False if none came. */
bool accounts_membership(struct arena *arena, struct membership *membership);
/* For a name or a number. 0, which is root's, if there is no such group or no answer. */
uint32_t accounts_gid_of(const char *group);
