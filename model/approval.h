/* A host that one sandbox may reach for a time, because someone allowed that on request. */
#pragma once

#include "common/wire.h"

#define MAX_APPROVALS 64 /* of one sandbox at once */

struct approval {
	const char *host;
	int64_t since, until;  /* on the wall clock. An `until` of 0 takes an approval away */
	const char *approvers; /* the profile's at the time, as `struct on_request` has them */
};
typedef LIST(struct approval) approval_list;

/* The state files have this too, so it only ever changes with their version. */
static inline void approval_wire(struct wire *wire, struct approval *approval)
{
	wire_string(wire, &approval->host);
	wire_i64(wire, &approval->since);
	wire_i64(wire, &approval->until);
	wire_string(wire, &approval->approvers);
}
