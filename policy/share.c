/* Quotas and allocations. Nothing here keeps count: each answer follows from the live sandboxes. */
#include "policy/share.h"

#include <stdio.h>

/* With less memory than this, nothing would run in the sandbox. */
#define LEAST_SHARE (32 * MIB)

/* A bound of 0 is none. */
bool policy_quota_fits(const struct sandbox_info *info, struct usage used,
		       const struct usage *quota, bool own, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const uint64_t *limits = info->spec.limits;
	const struct {
		const char *name;
		enum limit unit;
		uint64_t needed, most;
	} rows[] = {
		{ "sandboxes", LIMIT_PIDS, used.sandboxes + 1, quota->sandboxes },
		{ "cpus", LIMIT_CPUS, used.cpus + limits[LIMIT_CPUS], quota->cpus },
		{ "memory", LIMIT_MEMORY, used.memory + limits[LIMIT_MEMORY], quota->memory },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		if (!rows[i].most || rows[i].needed <= rows[i].most)
			continue;
		problem_set(problem, own ? ERROR_QUOTA_EXCEEDED : ERROR_HOST_QUOTA_EXCEEDED,
			    "%s quota of %s is %s, and has no room for this sandbox; %s%s",
			    own ? "your" : "the host's", rows[i].name,
			    limit_format(&arena, rows[i].unit, rows[i].most),
			    !own ? "try again later" : "stop one (see 'gangway ps')",
			    i == 0 ? "" : ", or ask for less");
		if (i > 0 && limits[rows[i].unit] > rows[i].most)
			problem_set(problem, problem->code,
				    "%s quota of %s is %s, which this sandbox alone exceeds; ask "
				    "for that or less",
				    own ? "your" : "the host's", rows[i].name,
				    limit_format(&arena, rows[i].unit, rows[i].most));
		snprintf(problem->rule, sizeof problem->rule, "%s.%s",
			 own ? "grants.quota" : "host", rows[i].name);
		return false;
	}
	return true;
}

/* Another user's allocation is refused in the same words as one that does not exist. */
static bool find_allocation(struct share *share, const char *id)
{
	EACH(allocation, share->all)
		if (streq(allocation->id, id) && allocation->owner == share->uid)
			share->own = allocation;
	return share->own ||
	       problem_fail(share->problem, ERROR_NO_ALLOCATION,
			    "you have no allocation '%.64s' on this machine; see 'gangway "
			    "allocation ls', and run this in a job that is running here",
			    id);
}

/* A default shrinks to `room`, and what was asked for must fit. The engine takes 0 for no limit. */
static bool fit(const struct share *share, struct spec *spec, enum limit limit, uint64_t room,
		uint64_t least, const char *remedy)
{
	uint64_t *value = &spec->limits[limit];

	if (*value <= room)
		return true;
	if (!share->asked_limits[limit] && room && room >= least) {
		*value = room;
		return true;
	}
	if (!share->asked_limits[limit])
		return problem_fail(share->problem, ERROR_ALLOCATION_EXCEEDED,
				    "the sandboxes of allocation '%s' already have its %s; %s",
				    share->own->id, limit_names[limit], remedy);
	return problem_fail(share->problem, ERROR_ALLOCATION_EXCEEDED,
			    "allocation '%s' has room for %s %s, and this sandbox needs %s; %s",
			    share->own->id, limit_names[limit],
			    limit_format(share->arena, limit, room),
			    limit_format(share->arena, limit, *value), remedy);
}

/* Its sandboxes all run on the same processors, so only their memory has to be added up. */
static bool fit_to_allocation(const struct share *share, struct spec *spec)
{
	const struct allocation *own = share->own;
	uint64_t left = own->memory;

	EACH(other, share->live)
		if (streq(text_or_empty(other->spec.options.allocation), own->id))
			left -= (uint64_t)number_min((int64_t)left,
						     (int64_t)other->spec.limits[LIMIT_MEMORY]);
	spec->cpuset = own->cpuset;
	return fit(share, spec, LIMIT_CPUS, cpuset_count(own->cpuset) * UINT64_C(1000), 0,
		   "ask for fewer, or give the job more") &&
	       fit(share, spec, LIMIT_MEMORY, left,
		   (uint64_t)number_min(LEAST_SHARE, (int64_t)own->memory),
		   "stop one of its sandboxes, give each a smaller --memory, or give the job more");
}

bool policy_share_out(struct share *share, struct spec *spec)
{
	const char *allocation = spec->options.allocation;
	strings devices = { 0 };

	if (allocation && (!find_allocation(share, allocation) || !fit_to_allocation(share, spec)))
		return false;
	if (!policy_share_devices(share, &spec->options, &devices))
		return false;
	spec->options.devices = devices;
	return devices.n <= MAX_LIST_ITEMS ||
	       problem_fail(share->problem, ERROR_TOO_LARGE,
			    "a sandbox takes %d devices; use fewer", MAX_LIST_ITEMS);
}
