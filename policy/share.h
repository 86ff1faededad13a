/* What a new sandbox gets of the machine: its quotas, its devices, and part of an allocation. */
#pragma once

#include "policy/inventory.h"
#include "policy/policy.h"

/* Whether `info` fits beside what is `used`: in its owner's quota if `own`, or else the host's. */
bool policy_quota_fits(const struct sandbox_info *info, struct usage used,
		       const struct usage *quota, bool own, struct problem *problem);

struct share {
	struct arena *arena;
	struct problem *problem;
	const struct policy *policy;
	const struct decision *decision;
	const uint64_t *asked_limits; /* in which 0 is a default, and so may shrink */
	uint32_t uid;
	sandbox_infos live; /* everyone's */
	allocations all;
	const struct inventory
		*inventory;	      /* NULL if the engine has no CDI, or no device is wanted */
	const struct allocation *own; /* set by policy_share_out: the one that it names */
};

/* Pure. Picks `spec`'s devices, and fits its processors and memory to its allocation. */
MUST_USE bool policy_share_out(struct share *share, struct spec *spec);
/* Its part for devices: the names that were asked for, and those that were picked. */
MUST_USE bool policy_share_devices(const struct share *share, const struct spec_options *options,
				   strings *names);
