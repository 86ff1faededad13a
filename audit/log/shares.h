/* Each user's share of the log's disk, so that none can use it up. Under the queue's lock. */
#pragma once

#include "ipc/logger.h"

/*
 * Whether any of the budget was left. A denial that is refused, or has no bytes to write, is
 * counted for a later record.
 */
MUST_USE bool shares_spend(uint32_t uid, enum audit_budget budget, size_t bytes);
/* Each second, with the room on the log's disk. */
void shares_refill(uint64_t free_bytes);
/* One user's count of such denials, or 0. Each at most every few seconds, unless `final`. */
uint64_t shares_take_suppressed(bool final, uint32_t *uid);
