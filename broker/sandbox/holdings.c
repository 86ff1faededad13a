/*
 * A removal first marks the resource's file, and deletes that file last. So after a kill at any
 * moment a resource is either whole, or is removed by whoever takes the lock next.
 */
#include "broker/sandbox/holdings.h"

#include "broker/clients/logger.h"
#include "broker/clients/networks.h"
#include "broker/clients/storage.h"
#include "broker/sandbox/changes.h"
#include "broker/sandbox/table.h"
#include "broker/state/policy_in_force.h"
#include "broker/state/resource_files.h"
#include "common/threads.h"
#include "policy/resources.h"

#include <errno.h>
#include <sodium.h>

#define LOCK_TIMEOUT (5 * MINUTE)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static struct holdings *locked;

static struct holdings **link_to(uint32_t owner)
{
	struct holdings **link = &locked;

	while (*link && (*link)->owner != owner)
		link = &(*link)->next_locked;
	return link;
}

static bool lock(struct holdings *holdings, struct problem *problem)
{
	const int64_t deadline = clock_after(LOCK_TIMEOUT);

	HOLD(&mutex);
	while (*link_to(holdings->owner))
		if (!thread_wait(&released, &mutex, deadline))
			return problem_fail(
				problem, ERROR_BUSY,
				"a volume of yours is being filled or deleted; wait for that");
	*link_to(holdings->owner) = holdings;
	return holdings->is_locked = true;
}

void holdings_close(struct holdings *holdings)
{
	if (holdings->is_locked) {
		HOLD(&mutex);
		*link_to(holdings->owner) = holdings->next_locked;
		pthread_cond_broadcast(&released);
	}
	arena_free(&holdings->arena);
	*holdings = (struct holdings){ 0 };
}

strings holdings_users(struct holdings *holdings, const struct resource *resource)
{
	strings names = { 0 };

	EACH(sandbox, holdings->live)
		if (resource_is_in(resource, &sandbox->spec))
			strings_add(&holdings->arena, &names, sandbox->name);
	EACH(other, holdings->all)
		if (resource->kind == RESOURCE_VOLUME && other->kind == RESOURCE_CONTAINER &&
		    !other->is_doomed && resource_is_in(resource, &other->container.sandbox.spec))
			strings_add_once(&holdings->arena, &names, other->name);
	return names;
}

static bool has_lost_its_parent(const struct holdings *holdings, const struct resource *resource)
{
	EACH(sandbox, holdings->live)
		if (streq(sandbox->id, text_or_empty(resource->parent)))
			return false;
	return resource->parent;
}

/* A volume that was only for its sandboxes, a container whose first launch failed, or a parent's.
 */
static bool is_left_over(struct holdings *holdings, const struct resource *resource)
{
	return (resource->volume.is_transient || has_lost_its_parent(holdings, resource) ||
		(resource->kind == RESOURCE_CONTAINER && !resource->container.runs.n)) &&
	       !holdings_users(holdings, resource).n;
}

static void drop_the_doomed(struct holdings *holdings)
{
	size_t kept = 0;

	EACH(resource, holdings->all)
		if (!resource->is_doomed)
			holdings->all.v[kept++] = *resource;
	holdings->all.n = kept;
}

/* The table first: a run's ending is handed over before its sandbox leaves that. */
static bool load(struct holdings *holdings, struct problem *problem)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();

	holdings->live = table_copy_whole(&holdings->arena, holdings->owner);
	if ((holdings->is_locked && !resource_files_flush(problem)) ||
	    !resource_files_read(&holdings->arena, holdings->owner, &holdings->all, problem))
		return false;
	EACH(resource, holdings->all)
		if (resource->kind == RESOURCE_CONTAINER)
			resource->expires = policy_expiry(&now->policy, resource);
	return true;
}

bool holdings_read(struct holdings *holdings, uint32_t owner, struct problem *problem)
{
	holdings->owner = owner;
	if (!load(holdings, problem))
		return false;
	EACH(resource, holdings->all)
		resource->is_doomed |=
			is_left_over(holdings, resource) ||
			(resource->kind == RESOURCE_CONTAINER && !resource->container.runs.n);
	drop_the_doomed(holdings);
	return true;
}

const char *holdings_hub(struct arena *arena, uint32_t owner, uint32_t address)
{
	return arena_format(arena, "%u-%u", owner, (address - FIRST_SUBNET) >> 8);
}

bool holdings_remove(struct holdings *holdings, struct resource *resource, struct problem *problem)
{
	const struct entry_question entry = { resource->owner, resource_key(resource) };
	const bool is_news = !resource->is_doomed;

	resource->is_doomed = true;
	/* A full disk may have no room for the mark, and must still let a user make some. */
	if (is_news && !resource_file_write(resource, problem) &&
	    !strstr(problem->message, strerror(ENOSPC)))
		return false;
	if (is_news && resource->container.runs.n)
		changes_publish_removal(&resource->container.sandbox);
	return (resource->kind == RESOURCE_NETWORK
			? networks_remove_hub(holdings_hub(&holdings->arena, resource->owner,
							   resource->network.subnet),
					      problem)
			: storage_ask(resource->kind == RESOURCE_VOLUME ? STORAGE_REMOVE_VOLUME
									: STORAGE_REMOVE_DISK,
				      entry, NULL, problem)) &&
	       resource_file_remove(resource, problem);
}

static bool remove_unasked(struct holdings *holdings, struct resource *resource, const char *cause,
			   struct problem *problem)
{
	/* A container that never ran is in no record. */
	if (resource->kind != RESOURCE_CONTAINER || resource->container.runs.n)
		audit_notice(
			&(struct notice){
				NOTICE_RESOURCE,
				.sandbox.owner = { resource->owner, .name = resource->owner_name },
				.cause = cause,
				.resource = resource_change_of(resource, "removed") },
			false);
	return holdings_remove(holdings, resource, problem);
}

/* As after the loss of its sandbox's state file. From now on, its `keep` runs. */
static void end_unseen(struct resource *resource)
{
	const strings runs = resource->container.runs;

	resource->container.ending =
		(struct run_ending){ clock_wall(), STATUS_UNKNOWN, "vanished",
				     .entered = resource->container.sandbox.entered };
	run_file_write(resource->owner, runs.v[runs.n - 1], &resource->container.ending, "");
}

static bool tidy(struct holdings *holdings, struct resource *resource, struct problem *problem)
{
	if (resource->is_doomed)
		return holdings_remove(holdings, resource, problem);
	if (is_left_over(holdings, resource))
		return remove_unasked(holdings, resource,
				      has_lost_its_parent(holdings, resource) ? "parent-ended"
									      : "unused",
				      problem);
	if (resource->kind != RESOURCE_CONTAINER || holdings_users(holdings, resource).n)
		return true;
	if (!resource->container.ending.at)
		end_unseen(resource);
	return !resource->expires || clock_wall() < resource->expires ||
	       remove_unasked(holdings, resource, "expired", problem);
}

bool holdings_open(struct holdings *holdings, uint32_t owner, struct problem *problem)
{
	holdings->owner = owner;
	if (!lock(holdings, problem) || !load(holdings, problem))
		return false;
	/* Containers first, since their going may leave volumes unused. */
	for (enum resource_kind kind = RESOURCE_KINDS; kind-- > 0;)
		EACH(resource, holdings->all)
			if (resource->kind == kind && !tidy(holdings, resource, problem))
				return false;
	drop_the_doomed(holdings);
	return true;
}

static bool has_subnet(resources all, uint32_t subnet)
{
	EACH(resource, all)
		if (resource->network.subnet == subnet)
			return true;
	return false;
}

struct resource holdings_describe_new(struct holdings *holdings, enum resource_kind kind,
				      const struct caller *owner, const char *profile,
				      const char *name)
{
	char *id = arena_alloc(&holdings->arena, CONTAINER_ID_SIZE);
	struct resource resource = {
		kind, owner->uid, owner->name, name, profile, id, .created = clock_wall()
	};
	uint8_t random[CONTAINER_ID_SIZE / 2];

	randombytes_buf(random, sizeof random);
	sodium_bin2hex(id, CONTAINER_ID_SIZE, random, sizeof random);
	/* No profile allows more networks than there are subnets. */
	if (kind == RESOURCE_NETWORK)
		for (resource.network.subnet = FIRST_SUBNET;
		     has_subnet(holdings->all, resource.network.subnet);)
			resource.network.subnet += HOST_PART + 1;
	return resource;
}

bool holdings_add(struct holdings *holdings, struct resource *resource, struct problem *problem)
{
	if (!resource_file_write(resource, problem))
		return false;
	*PUSH(&holdings->arena, holdings->all) = *resource;
	return true;
}
