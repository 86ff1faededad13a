/*
 * A request takes a spare only once it has been judged, and only if that is the container which it
 * would have made itself. When spares are made is the launcher's business.
 */
#include "broker/sandbox/spares.h"

#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/mounts.h"
#include "broker/sandbox/watcher.h"
#include "common/hash.h"

/*
 * All of the sandbox but what reaches it only when it is taken, so a new field
 * keeps spares apart until it is listed here. It includes the owner's ids and groups, the
 * image's ID, the inode of each mount, and the covers.
 */
static const char *spare_key_of(const struct launch *launch)
{
	struct sandbox_info info = launch_describe(launch, "");

	info.name = info.spec.workdir = info.spec.image = "";
	info.context = launch->policy->hash;
	info.created = info.once = false;
	info.spec.env.n = info.spec.narrowed.n = info.spec.labels.n = info.spec.options.ports.n = 0;
	info.spec.options.task_hash = NULL;
	info.spec.options.joins.n = 0;
	info.spec.limits[LIMIT_IDLE] = info.spec.limits[LIMIT_LIFETIME] = 0;
	info.guard = *info.guard ? "any" : "";

	OWNED_ARENA struct arena scratch = { 0 };
	struct wire bytes = wire_writer(&scratch, KIB);
	cover_list covered = launch->request->protection.covers;
	char *spare_key = arena_alloc(launch->arena, HASH_TEXT_SIZE);

	sandbox_wire(&bytes, &info);
	WIRE_LIST(&bytes, covered, MAX_COVERS, protection_wire_cover);
	hash_text(bytes.data, bytes.at, spare_key);
	return spare_key;
}

bool spares_keep(struct launch *launch)
{
	launch->spare_key = spare_key_of(launch);
	if (!launch_run(launch, LAUNCH_AS_A_SPARE))
		return false;
	if (!table_offer_spare(launch->sandbox,
			       clock_after((int64_t)launch->info.spec.limits[LIMIT_IDLE])))
		watcher_tear_down(launch->sandbox);
	return true;
}

/*
 * The inodes in a request are only the caller's word, so the mounter looks at each path again. The
 * guest has run nothing, and can be believed when it says that every mount is still in its place.
 * A request that would be refused loses its spare, and learns why from the launch that follows.
 */
static bool take(struct launch *launch, struct sandbox *spare)
{
	struct sandbox_info made;

	sandbox_describe(spare, &made);
	launch->info = launch_describe(launch, made.id);
	launch->info.owner = made.owner; /* the same, with all groups named */
	launch->info.membership = made.membership;
	launch->info.disk_enforced = made.disk_enforced;
	launch->info.gateway = made.gateway;
	launch->is_in_table = mounts_check(launch, spare) && guest_is_sound(spare) &&
			      table_take_spare(spare, &launch->info, &launch->quotas);
	if (!launch->is_in_table) {
		sandbox_end(spare, END_FAILED, NULL);
		sandbox_release(spare);
	}
	return launch->is_in_table;
}

bool spares_take_or_launch(struct launch *launch)
{
	struct sandbox *spare = launch->quotas.spares ? table_reserve_spare(launch->caller->uid,
									    spare_key_of(launch))
						      : NULL;

	if (!spare || !take(launch, spare))
		return launch_run(launch, LAUNCH_AFRESH);
	launch->sandbox = spare;
	return launch_run(launch, LAUNCH_FROM_A_SPARE);
}
