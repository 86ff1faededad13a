/* Sandboxes as members of their owner's networks: their cables, and the names in /etc/hosts. */
#pragma once

#include "broker/sandbox/launch.h"

/* Gives each join its network's subnet, in place, if the sandbox may join that. */
MUST_USE bool members_find_subnets(const struct holdings *holdings, const struct spec *spec,
				   struct problem *problem);
/* With `launch->holdings` open. */
MUST_USE bool members_prepare(struct launch *launch);
/* Once the sandbox's start is on record. */
MUST_USE bool members_join_at_launch(struct launch *launch);

/*
 * Wires each of its joins that is not, and waits until every member knows its names. A join is in
 * the state file before it is wired, so an adoption calls this too.
 */
MUST_USE bool members_wire(struct sandbox *sandbox, struct problem *problem);
/* Writes /etc/hosts anew for each member of the owner's, and for that one. It does not wait. */
void members_publish(uint32_t owner, const struct sandbox *also);
/* A record that it has "joined" or "left". */
void members_notice(struct sandbox *sandbox, const char *network, const char *action);
