/*
 * Two tunnels in one process pass a connection between them over a pair of Unix sockets. Those have
 * no reset and no urgent byte, so the two ends share a note of each.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct joint {
	unsigned ends_left;
	bool is_cut[2];	       /* the stream towards that side */
	uint64_t urgent_at[2]; /* how many bytes of that stream include its urgent one; or 0 */
};
