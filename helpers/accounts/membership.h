/* Whether a sandbox's owner still has the account and the groups that they had. */
#pragma once

#include "ipc/accounts.h"

/* Turns the question into its answer. */
void membership_review(struct arena *arena, struct membership *membership);
