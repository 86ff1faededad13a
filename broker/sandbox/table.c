/*
 * The table: names, quotas and spares, for every thread. Names are the callers' own, and are only
 * ever compared within one uid.
 */
#include "broker/sandbox/table.h"

#include "broker/sandbox/locked.h"
#include "policy/share.h"

#include <sys/eventfd.h>

#define NAME_TIMEOUT MINUTE
/* A user keeps spares for this many different settings. */
#define MOST_KINDS 4

static struct sandbox *table; /* the newest first */

/* A spare that is ending has given up its room already. */
static bool is_spare_of(const struct sandbox *sandbox, const uint32_t *uid)
{
	return sandbox->spare_key && sandbox->state < SANDBOX_ENDING &&
	       (!uid || sandbox->info.owner.uid == *uid);
}

static bool is_listed_for(const struct sandbox *sandbox, const uint32_t *uid)
{
	return !sandbox->unlisted && (!uid || sandbox->info.owner.uid == *uid);
}

static struct usage usage_of(const uint32_t *uid, bool with_spares)
{
	struct usage usage = { 0 };

	for (const struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next) {
		if (is_listed_for(sandbox, uid) || (with_spares && is_spare_of(sandbox, uid))) {
			usage.sandboxes++;
			usage.cpus += sandbox->info.spec.limits[LIMIT_CPUS];
			usage.memory += sandbox->info.spec.limits[LIMIT_MEMORY];
		}
	}
	return usage;
}

struct usage table_usage(uint32_t uid)
{
	HOLD(&table_lock);
	return usage_of(&uid, false);
}

static bool has_id(const struct sandbox_info *info, const char *start)
{
	const struct spec_options *options = &info->spec.options;

	return text_after(info->id, start) || (options->kept && options->kept_use != KEPT_VISIT &&
					       text_after(options->kept, start));
}

static struct sandbox *find(uint32_t uid, const char *name, bool by_id)
{
	for (struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next)
		if (is_listed_for(sandbox, &uid) &&
		    (by_id ? has_id(&sandbox->info, name) : streq(sandbox->info.name, name)))
			return sandbox;
	return NULL;
}

/* The name of one that is ending is waited for, but not under share.c's lock, which others need. */
static bool name_is_free(const struct sandbox_info *info, struct problem *problem)
{
	int64_t deadline = clock_after(options_need_share(&info->spec.options) ? 0 : NAME_TIMEOUT);

	for (const struct sandbox *other; (other = find(info->owner.uid, info->name, false));)
		if (other->state != SANDBOX_ENDING ||
		    !thread_wait(&table_changed, &table_lock, deadline))
			return problem_fail(problem, ERROR_NAME_TAKEN,
					    "you already have a sandbox named '%s'; use it, stop "
					    "it, or choose another name",
					    info->name);
	return true;
}

/* Returns whether there was such a spare. */
static bool end_oldest_spare(const uint32_t *uid)
{
	struct sandbox *oldest = NULL;

	for (struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next)
		if (is_spare_of(sandbox, uid))
			oldest = sandbox;
	if (oldest)
		locked_end(oldest, END_STOPPED, NULL);
	return oldest != NULL;
}

/* Judges the quotas as if there were no spares. */
static bool may_be_listed(const struct sandbox_info *info, const struct quotas *quotas,
			  struct problem *problem)
{
	return name_is_free(info, problem) &&
	       policy_quota_fits(info, usage_of(&(uint32_t){ info->owner.uid }, false), quotas->own,
				 true, problem) &&
	       policy_quota_fits(info, usage_of(NULL, false), quotas->host, false, problem);
}

/*
 * A spare takes room from no one but its owner's oldest. Those on their way out have a bound too.
 */
static bool is_wanted(struct sandbox *spare, const struct quotas *quotas)
{
	const uint32_t *uid = &spare->info.owner.uid;
	uint64_t alike = 0, all = 0, ending = 0;

	for (const struct sandbox *other = table; other; other = other->next) {
		all += is_spare_of(other, uid);
		alike += is_spare_of(other, uid) && streq(other->spare_key, spare->spare_key);
		ending += other->spare_key && other->ending && other->info.owner.uid == *uid;
	}
	if (alike >= quotas->spares || ending >= MOST_KINDS * quotas->spares)
		return false;
	if (all >= MOST_KINDS * quotas->spares)
		end_oldest_spare(uid);
	return policy_quota_fits(&spare->info, usage_of(NULL, true), quotas->host, false,
				 &(struct problem){ 0 });
}

/* Checking and entering are one step under the lock, so requests that race cannot both fit. */
bool table_enter(struct sandbox *sandbox, const struct quotas *quotas, struct problem *problem)
{
	HOLD(&table_lock);
	if (sandbox->wake < 0)
		return problem_fail(problem, ERROR_BUSY,
				    "the broker is out of descriptors; try again later");
	if (sandbox->spare_key && !is_wanted(sandbox, quotas))
		return problem_fail(problem, ERROR_QUOTA_EXCEEDED, "there is no room for a spare");
	if (quotas && !sandbox->spare_key && !may_be_listed(&sandbox->info, quotas, problem))
		return false;
	while (quotas &&
	       !policy_quota_fits(&sandbox->info, usage_of(NULL, true), quotas->host, false,
				  &(struct problem){ 0 }) &&
	       end_oldest_spare(NULL))
		continue;
	sandbox->unlisted = sandbox->spare_key != NULL;
	sandbox->holders++;
	sandbox->next = table;
	table = sandbox;
	return true;
}

bool table_offer_spare(struct sandbox *spare, int64_t deadline)
{
	HOLD(&table_lock);
	if (spare->state == SANDBOX_STARTING)
		locked_set_state(spare, SANDBOX_SPARE);
	while (is_spare_of(spare, NULL) &&
	       thread_wait(&spare->spare_changed, &table_lock, deadline))
		continue;
	if (spare->spare_key)
		locked_end(spare, END_IDLE, NULL);
	return !spare->spare_key;
}

struct sandbox *table_reserve_spare(uint32_t uid, const char *spare_key)
{
	HOLD(&table_lock);
	for (struct sandbox *spare = table; spare; spare = spare->next) {
		if (is_spare_of(spare, &uid) && spare->state == SANDBOX_SPARE &&
		    streq(spare->spare_key, spare_key)) {
			spare->state = SANDBOX_STARTING;
			spare->holders++;
			return spare;
		}
	}
	return NULL;
}

bool table_take_spare(struct sandbox *spare, const struct sandbox_info *info,
		      const struct quotas *quotas)
{
	HOLD(&table_lock);
	if (!may_be_listed(info, quotas, &(struct problem){ 0 }) || !is_spare_of(spare, NULL))
		return false;
	spare->info = sandbox_copy_info(&spare->arena, info);
	spare->born = clock_now();
	spare->spare_key = NULL;
	spare->unlisted = false;
	locked_set_state(spare, SANDBOX_STARTING);
	return true;
}

void table_end_spares(const uint32_t *uid)
{
	HOLD(&table_lock);
	while (end_oldest_spare(uid))
		continue;
}

void table_unlist(struct sandbox *sandbox)
{
	HOLD(&table_lock);
	sandbox->unlisted = true;
	pthread_cond_broadcast(&table_changed);
}

void table_leave(struct sandbox *sandbox, bool surely_ended)
{
	struct sandbox **link = &table;

	HOLD(&table_lock);
	while (*link != sandbox)
		link = &(*link)->next;
	*link = sandbox->next;
	sandbox->holders--; /* the table's; whoever calls has another */
	locked_set_state(sandbox, surely_ended ? SANDBOX_GONE : SANDBOX_STRANDED);
}

struct sandbox *table_find(uint32_t uid, const char *name)
{
	HOLD(&table_lock);
	struct sandbox *sandbox = find(uid, name, false);

	if (!sandbox && strlen(name) >= SHORT_ID_LENGTH)
		sandbox = find(uid, name, true);
	if (sandbox)
		sandbox->holders++;
	return sandbox;
}

struct sandbox *table_find_even_unlisted(uint32_t uid, const char *id)
{
	HOLD(&table_lock);
	for (struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next) {
		if (!sandbox->spare_key && sandbox->info.owner.uid == uid &&
		    streq(sandbox->info.id, id)) {
			sandbox->holders++;
			return sandbox;
		}
	}
	return NULL;
}

sandbox_list table_list(struct arena *arena, const uint32_t *uid, bool spares)
{
	sandbox_list list = { 0 };

	HOLD(&table_lock);
	for (struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next) {
		if (spares ? is_spare_of(sandbox, uid) : is_listed_for(sandbox, uid)) {
			sandbox->holders++;
			*PUSH(arena, list) = sandbox;
		}
	}
	return list;
}

bool table_has(const char *name)
{
	HOLD(&table_lock);
	for (const struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next)
		if (text_after(name, sandbox->short_id))
			return true;
	return false;
}

sandbox_infos table_copy(struct arena *arena, const uint32_t *uid)
{
	sandbox_infos all = { 0 };

	HOLD(&table_lock);
	for (const struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next) {
		if (!is_listed_for(sandbox, uid))
			continue;

		const struct spec *spec = &sandbox->info.spec;
		struct sandbox_info *copy = PUSH(arena, all);

		copy->owner.uid = sandbox->info.owner.uid;
		memcpy(copy->spec.limits, spec->limits, sizeof spec->limits);
		if (spec->options.allocation)
			copy->spec.options.allocation =
				arena_string(arena, spec->options.allocation);
		EACH(device, spec->options.devices)
			strings_add(arena, &copy->spec.options.devices,
				    arena_string(arena, *device));
	}
	return all;
}

void locked_share_activity(struct sandbox *sandbox)
{
	EACH(join, sandbox->info.spec.options.joins) {
		for (struct sandbox *other = table; other; other = other->next) {
			if (other->info.owner.uid != sandbox->info.owner.uid ||
			    !joins_find(other->info.spec.options.joins, join->network))
				continue;
			other->last_active = sandbox->last_active =
				clock_now() -
				number_min(locked_idle_time(other), locked_idle_time(sandbox));
		}
	}
}

sandbox_infos table_copy_whole(struct arena *arena, uint32_t uid)
{
	sandbox_infos all = { 0 };

	HOLD(&table_lock);
	for (const struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next)
		if (is_listed_for(sandbox, &uid))
			*PUSH(arena, all) = sandbox_copy_info(arena, &sandbox->info);
	return all;
}

void table_await_endings(uint32_t uid, int64_t deadline)
{
	OWNED_ARENA struct arena arena = { 0 };
	const sandbox_list list = table_list(&arena, &uid, false);

	EACH(sandbox, list) {
		if ((*sandbox)->ending)
			sandbox_await(*sandbox, SANDBOX_GONE, deadline);
		sandbox_release(*sandbox);
	}
}

void table_wake(const uint32_t *uid)
{
	table_end_spares(uid);

	HOLD(&table_lock);
	for (const struct sandbox *sandbox = table; sandbox; sandbox = sandbox->next)
		if (is_listed_for(sandbox, uid))
			eventfd_write(sandbox->wake, 1);
}
