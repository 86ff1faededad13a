/*
 * Which devices a sandbox gets. Everything is counted in units, so no other name for a device gets
 * round its owner, its allocation or a quota. No refusal says who else has one.
 */
#include "policy/share.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_NAMED 16

struct choice {
	const struct share *share;
	struct arena *arena;
	struct inventory inventory;
	strings names, units; /* chosen so far */

	/* Lists of units. */
	strings in_use;	   /* once for each sandbox that has it */
	strings users_own; /* by this user, with those chosen so far */
	strings allocated; /* to anyone */
	strings own;	   /* of its allocation */
	strings exclusive;
};

/* A name that has left the files still stands for itself. */
static void add_units(struct choice *choice, strings *units, const char *name)
{
	const struct device *device = inventory_find(&choice->inventory, name);
	const strings found = device ? device->units : (strings){ &name, 1 };

	EACH(unit, found)
		strings_add_once(choice->arena, units, *unit);
}

static void take_stock(struct choice *choice)
{
	const struct share *share = choice->share;

	EACH(other, share->live) {
		strings units = { 0 };

		EACH(name, other->spec.options.devices)
			add_units(choice, &units, *name);
		EACH(unit, units) {
			strings_add(choice->arena, &choice->in_use, *unit);
			if (other->owner.uid == share->uid)
				strings_add_once(choice->arena, &choice->users_own, *unit);
		}
	}
	EACH(allocation, share->all)
		EACH(name, allocation->devices)
			add_units(choice,
				  allocation == share->own ? &choice->own : &choice->allocated,
				  *name);
	EACH(device, choice->inventory.devices)
		if (device_matches(share->policy->exclusive_devices, device->name))
			add_units(choice, &choice->exclusive, device->name);
}

static size_t users_of(const struct choice *choice, const char *unit)
{
	size_t count = 0;

	EACH(used, choice->in_use)
		count += streq(*used, unit);
	return count;
}

static bool is_within_allocation(const struct choice *choice, const struct device *device)
{
	EACH(unit, device->units)
		if (choice->share->own && !strings_have(choice->own, *unit))
			return false;
	return true;
}

static bool can_have(const struct choice *choice, const struct device *device,
		     struct problem *problem)
{
	const struct share *share = choice->share;
	uint64_t quota = share->decision->grant->device_quota, more = 0;

	if (!is_within_allocation(choice, device))
		return problem_fail(problem, ERROR_ALLOCATION_EXCEEDED,
				    "allocation '%s' does not have %s; use --gpus with a number, "
				    "or see 'gangway allocation ls'",
				    share->own->id, device->name);
	EACH(unit, device->units) {
		if (!share->own && strings_have(choice->allocated, *unit))
			return problem_fail(
				problem, ERROR_DEVICE_UNAVAILABLE,
				"%s is allocated to a job; choose another, or run this in that job",
				*unit);
		if (strings_have(choice->exclusive, *unit) && users_of(choice, *unit))
			return problem_fail(problem, ERROR_DEVICE_UNAVAILABLE,
					    "%s is for one sandbox at a time, and is in use; try "
					    "again later, or use --gpus with a number",
					    *unit);
		more += !strings_have(choice->users_own, *unit);
	}
	if (!quota || !more || choice->users_own.n + more <= quota)
		return true;
	problem_set(problem, ERROR_QUOTA_EXCEEDED,
		    "your quota of devices is %ju, and this sandbox would take you over it; ask "
		    "for fewer, or stop one that has any (see 'gangway ps')",
		    (uintmax_t)quota);
	snprintf(problem->rule, sizeof problem->rule, "grants.quota.devices");
	return false;
}

static bool take(struct choice *choice, const struct device *device)
{
	if (!can_have(choice, device, choice->share->problem))
		return false;
	strings_add_once(choice->arena, &choice->names, device->name);
	add_units(choice, &choice->units, device->name);
	add_units(choice, &choice->users_own, device->name);
	return true;
}

static bool is_allowed(const struct choice *choice, const struct device *device)
{
	return device_matches(choice->share->decision->profile->devices, device->name);
}

static bool refuse_unknown(const struct choice *choice, const char *what)
{
	const strings faults = choice->inventory.faults;
	strings known = { 0 };

	EACH(device, choice->inventory.devices)
		if (is_allowed(choice, device) && known.n < MOST_NAMED)
			strings_add(choice->arena, &known, device->name);
	if (faults.n)
		return problem_fail(
			choice->share->problem, ERROR_DEVICE_UNAVAILABLE,
			"found no %.220s, and cannot read %.400s; tell the administrator", what,
			faults.v[0]);
	return problem_fail(choice->share->problem, ERROR_DEVICE_UNAVAILABLE,
			    "this machine has no %.220s that the profile allows; %s%.600s", what,
			    known.n ? "with --device, choose from: "
				    : "ask the administrator to run 'gangway doctor'",
			    strings_join(choice->arena, known, ", "));
}

static bool take_named(struct choice *choice, const char *name)
{
	const struct device *device = inventory_find(&choice->inventory, name);

	return device ? take(choice, device)
		      : refuse_unknown(choice, arena_format(choice->arena, "device %s", name));
}

/* Docker's "device=0,GPU-UUID" has no vendor. */
static bool take_listed_gpus(struct choice *choice, const char *list)
{
	char *rest = arena_string(choice->arena, list);

	for (const char *id; (id = strsep(&rest, ","));) {
		const struct device *found = NULL;

		EACH(device, choice->inventory.devices)
			if (!found && is_allowed(choice, device) &&
			    text_ends_with(device->name,
					   arena_format(choice->arena, "/gpu=%s", id)))
				found = device;
		if (!found)
			return refuse_unknown(choice, arena_format(choice->arena, "GPU '%s'", id));
		if (!take(choice, found))
			return false;
	}
	return true;
}

/* Whether this is one GPU that the sandbox may have, and has not been given yet. */
static bool is_candidate(const struct choice *choice, const struct device *device)
{
	return device_is_gpu(device) && is_allowed(choice, device) && device->units.n == 1 &&
	       is_within_allocation(choice, device) &&
	       !strings_have(choice->units, device->units.v[0]);
}

/* The least used of those that are free, by its plainest name. If none is free, any other. */
static const struct device *best_candidate(const struct choice *choice)
{
	const struct device *best = NULL;
	size_t best_rank = SIZE_MAX;

	EACH(device, choice->inventory.devices) {
		struct problem problem = { 0 };

		if (!is_candidate(choice, device))
			continue;

		/* A quota that is used up is the better reason to give. */
		size_t rank = can_have(choice, device, &problem)
				      ? 2 * users_of(choice, device->units.v[0]) +
						!streq(device->name, device->units.v[0])
				      : SIZE_MAX - 1 - (problem.code == ERROR_QUOTA_EXCEEDED);

		if (rank < best_rank) {
			best = device;
			best_rank = rank;
		}
	}
	return best;
}

static bool refuse_shortage(const struct choice *choice, const char *asked, size_t found)
{
	const struct allocation *own = choice->share->own;

	if (own)
		EACH(name, own->devices)
			if (!inventory_find(&choice->inventory, *name) ||
			    !is_allowed(choice, inventory_find(&choice->inventory, *name)))
				return problem_fail(
					choice->share->problem, ERROR_DEVICE_UNAVAILABLE,
					"allocation '%s' has %s, which this machine's CDI files or "
					"the profile lack; tell the administrator",
					own->id, *name);
	if (own)
		return problem_fail(choice->share->problem, ERROR_ALLOCATION_EXCEEDED,
				    "allocation '%s' has %zu GPU(s) for this sandbox, not %s; ask "
				    "for fewer, or give the job more with --gres",
				    own->id, found, streq(asked, "all") ? "one or more" : asked);
	if (!found && !choice->names.n)
		return refuse_unknown(choice, "GPU");
	return problem_fail(choice->share->problem, ERROR_DEVICE_UNAVAILABLE,
			    "this machine has %zu GPU(s) for this sandbox, not %s; ask for fewer",
			    found, asked);
}

static bool take_any_gpus(struct choice *choice, const char *asked)
{
	bool all = streq(asked, "all");
	size_t wanted = all ? SIZE_MAX : strtoul(asked, NULL, 10), found = 0;

	if (!all && (!text_made_of(asked, DIGITS) || !wanted || strlen(asked) > 9))
		return problem_fail(
			choice->share->problem, ERROR_BAD_REQUEST,
			"the GPUs are a number from 1, 'all', or 'device=' and a list; give one");
	for (const struct device *device; found < wanted && (device = best_candidate(choice));
	     found++) {
		if (take(choice, device))
			continue;
		if (!all && choice->share->problem->code == ERROR_DEVICE_UNAVAILABLE)
			problem_set(choice->share->problem, ERROR_DEVICE_UNAVAILABLE,
				    "the number of free GPUs is %zu, and this sandbox needs %s; "
				    "try again later",
				    found, asked);
		return false;
	}
	/* A profile may list nothing but the name for all of them. */
	EACH(device, choice->inventory.devices)
		if (all && !found && is_allowed(choice, device) &&
		    text_ends_with(device->name, "/gpu=all") &&
		    is_within_allocation(choice, device))
			return take(choice, device);
	return found == wanted || (all && found) || refuse_shortage(choice, asked, found);
}

bool policy_share_devices(const struct share *share, const struct spec_options *options,
			  strings *names)
{
	const char *gpus = options->gpus, *listed = text_after(text_or_empty(gpus), "device=");
	struct choice choice = { share, share->arena };

	if (!options->devices.n && !gpus)
		return true;
	if (!share->inventory)
		return problem_fail(share->problem, ERROR_DEVICE_UNAVAILABLE, NO_CDI);
	choice.inventory = *share->inventory;
	take_stock(&choice);
	EACH(name, options->devices)
		if (!take_named(&choice, *name))
			return false;
	if (gpus && !(listed ? take_listed_gpus(&choice, listed) : take_any_gpus(&choice, gpus)))
		return false;
	*names = choice.names;
	return true;
}
