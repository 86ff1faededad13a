/* What the logger signs, and what `audit verify` checks the signature against. */
#pragma once

#include "common/arena.h"

#include <inttypes.h>

/* `seq` and `head` are those of the line before the checkpoint's own record. */
static inline const char *checkpoint_statement(struct arena *arena, uint64_t seq, const char *head,
					       const char *time)
{
	return arena_format(arena, "checkpoint seq=%" PRIu64 " head=%s time=%s", seq, head, time);
}
