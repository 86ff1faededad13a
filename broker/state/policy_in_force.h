/* The policy that decides now. Whoever holds one keeps it until they let go, through any reload. */
#pragma once

#include "policy/policy.h"

struct policy_in_force {
	struct arena arena;
	unsigned holders;
	unsigned serial; /* counts the loads, since a secret file can change by itself */
	struct bytes file;
	struct policy policy;
	pairs secret_files; /* from a path to its value, which is empty if it cannot be used */
};

/* NULL on failure. It decides nothing until it is enforced. */
struct policy_in_force *policy_load(struct problem *problem);
/* `changed` is called with NULL as soon as it decides, before any wait for its record. */
void policy_enforce(struct policy_in_force *loaded, void (*changed)(const uint32_t *whose));
/* A file that cannot be used leaves the old policy in force. */
void policy_reload(void (*changed)(const uint32_t *whose));

struct policy_in_force *policy_hold(void);
void policy_release(struct policy_in_force **held);
#define OWNED_POLICY __attribute__((cleanup(policy_release)))

/* The administrator's value. Empty if it is minted, or if its file cannot be used. */
static inline const char *policy_value_of(struct arena *arena, const struct policy_in_force *policy,
					  const struct held *held)
{
	return held->is_minted
		       ? ""
		       : held_part_of(arena, held, pairs_value(policy->secret_files, held->source));
}
