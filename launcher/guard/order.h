/* What a launcher asks of a guard for a new sandbox, and the answer. */
#pragma once

#include "ipc/launcher.h"

struct guard_order {
	struct sandbox_info sandbox; /* as the policy decided it: its spec and its home */
	struct view view;
	pairs own;	 /* the caller's values of held credentials */
	bool may_linger; /* it then waits for the next sandbox with these mounts, as a spare does */
	const char *idle_address; /* where */
};

struct guard_plan {
	struct problem problem;
	strings notes;
	struct protection protection;
};

static inline void guard_wire_order(struct wire *wire, struct guard_order *order)
{
	sandbox_wire(wire, &order->sandbox);
	wire_pairs(wire, &order->own);
	wire_bool(wire, &order->may_linger);
	wire_string(wire, &order->idle_address);
	view_wire(wire, &order->view);
}

static inline void guard_wire_plan(struct wire *wire, struct guard_plan *plan)
{
	problem_wire(wire, &plan->problem);
	wire_strings(wire, &plan->notes);
	protection_wire(wire, &plan->protection);
}
