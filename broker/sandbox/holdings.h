/*
 * All the resources of one user. Whatever changes one, or is about to use one, holds that user's
 * lock. A sandbox is in the table before its launch takes the lock, so whoever has it sees every
 * sandbox that could be using one.
 */
#pragma once

#include "model/problem.h"
#include "model/resource.h"

struct holdings {
	struct arena arena;
	uint32_t owner;
	resources all;
	sandbox_infos live;
	bool is_locked;
	struct holdings *next_locked;
};

#define OWNED_HOLDINGS __attribute__((cleanup(holdings_close)))

/* `holdings` must start zeroed, and be closed whatever these answer. */

/* Only a look, without those that are on their way in or out. */
MUST_USE bool holdings_read(struct holdings *holdings, uint32_t owner, struct problem *problem);
/* Takes the lock, and first removes whatever is due to go. */
MUST_USE bool holdings_open(struct holdings *holdings, uint32_t owner, struct problem *problem);
void holdings_close(struct holdings *holdings);

/* The names of the live sandboxes that have it, and for a volume of the kept containers too. */
strings holdings_users(struct holdings *holdings, const struct resource *resource);

/* These need the lock. */

/* Of one that is not among them yet, with a new ID and any subnet. It points into the arguments. */
struct resource holdings_describe_new(struct holdings *holdings, enum resource_kind kind,
				      const struct caller *owner, const char *profile,
				      const char *name);
MUST_USE bool holdings_add(struct holdings *holdings, struct resource *resource,
			   struct problem *problem);
/* With its data. It stays in `all`, as doomed. */
MUST_USE bool holdings_remove(struct holdings *holdings, struct resource *resource,
			      struct problem *problem);

/* The name of a network's hub. */
const char *holdings_hub(struct arena *arena, uint32_t owner, uint32_t address);
