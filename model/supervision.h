/*
 * How a guest looks after its main job. It is all within the sandbox, so the policy has no say: the
 * broker only carries it there, and the guest's word on the job's state back.
 */
#pragma once

#include "common/wire.h"

/* As Docker has them. The last two differ only at a reboot, which starts nothing here. */
enum restart_rule {
	RESTART_NO,
	RESTART_ON_FAILURE,
	RESTART_ALWAYS,
	RESTART_UNLESS_STOPPED,
	RESTART_RULES
};
enum health { HEALTH_NONE, HEALTH_STARTING, HEALTH_HEALTHY, HEALTH_UNHEALTHY, HEALTH_STATES };

struct supervision {
	uint32_t stop_signal; /* 0 for TERM */
	uint64_t stop_grace;  /* one more than it is, or 0; only the launcher reads it */
	enum restart_rule restart;
	uint32_t most_restarts; /* 0 for no bound */

	/* For the main job's `check`. */
	uint64_t interval, timeout, start_period, start_interval;
	uint32_t retries;
};

/* A sandbox's own claim, which nothing trusted acts on. */
struct main_state {
	uint32_t ends, restarts; /* that a start followed; and of those, by the rule */
	uint32_t status;	 /* at the last of those ends */
	bool is_pausing;	 /* before the next start */
	enum health health;
	uint32_t failures, check_status; /* of the checks in a row; and of the last */
};

/* The state file has this too: add to it only with a new version of that. */
static inline void supervision_wire(struct wire *wire, struct supervision *supervision)
{
	wire_below(wire, &supervision->stop_signal, 65);
	wire_u64(wire, &supervision->stop_grace);
	wire_below(wire, &supervision->restart, RESTART_RULES);
	wire_u32(wire, &supervision->most_restarts);
	wire_u64(wire, &supervision->interval);
	wire_u64(wire, &supervision->timeout);
	wire_u64(wire, &supervision->start_period);
	wire_u64(wire, &supervision->start_interval);
	wire_u32(wire, &supervision->retries);
}

static inline void main_state_wire(struct wire *wire, struct main_state *state)
{
	wire_u32(wire, &state->ends);
	wire_u32(wire, &state->restarts);
	wire_u32(wire, &state->status);
	wire_bool(wire, &state->is_pausing);
	wire_below(wire, &state->health, HEALTH_STATES);
	wire_u32(wire, &state->failures);
	wire_u32(wire, &state->check_status);
}
