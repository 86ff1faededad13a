/* Brings a draft's commits into its checkout's repository. No file of the checkout changes. */
#pragma once

#include "launcher/draft/commits.h"

/* Git checks each object as it takes it. Then its paths are found anew, from those. */
void tip_fetch(const struct sides *sides, struct tip *tip);
/*
 * For the draft's HEAD, once its files have been applied: the checkout's HEAD and index follow, by
 * a merge if need be. NULL, or why they were left as they are.
 */
const char *tip_follow(const struct sides *sides, const struct tip *tip);
/* Puts it on a branch under draft/, and returns that. */
const char *tip_keep(const struct draft *draft, const struct tip *tip);
