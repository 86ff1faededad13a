/*
 * A volume is filled from the image of the first sandbox that has it. That launch keeps its owner's
 * lock until then, so no other sandbox gets half of one.
 */
#include "broker/sandbox/volumes.h"

#include "broker/clients/storage.h"
#include "policy/resources.h"

#define LEAST_ROOM (256 * KIB)

bool volumes_open_disk(const struct policy *policy, const struct decision *decision, uint32_t owner,
		       bool for_a_new_one, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const uint64_t size = policy_volumes_size(policy, decision->grant);
	uint64_t room = 0;

	return storage_open_volumes((struct disk_question){ owner, size }, &room, problem) &&
	       (!for_a_new_one || room >= LEAST_ROOM ||
		problem_fail(problem, ERROR_VOLUME_QUOTA_EXCEEDED,
			     "your volumes have filled the %s that you may have; see 'gangway "
			     "volume ls', and delete files or a volume",
			     limit_format(&arena, LIMIT_DISK, size)));
}

static bool make(struct launch *launch, const struct mount *mount)
{
	const struct profile *profile = launch->decision->profile;
	struct resource volume = holdings_describe_new(
		&launch->holdings, RESOURCE_VOLUME, launch->caller, profile->name, mount->source);

	volume.parent = launch->info.spec.options.parent;
	volume.volume.is_anonymous = mount->kind == MOUNT_ANONYMOUS_VOLUME;
	volume.volume.is_transient = volume.volume.is_anonymous && !launch->info.spec.options.kept;
	launch->resource = resource_change_of(&volume, "made");
	return policy_has_room_for(profile, RESOURCE_VOLUME, launch->holdings.all,
				   launch->problem) &&
	       launch->record(launch, RECORD_RESOURCE) &&
	       holdings_add(&launch->holdings, &volume, launch->problem);
}

static bool prepare(struct launch *launch, const struct mount *mount)
{
	const uint32_t owner = launch->caller->uid;
	const bool is_new = !resources_find(launch->holdings.all, RESOURCE_VOLUME, mount->source);
	uint64_t is_unfilled = false;

	if (!volumes_open_disk(launch->policy, launch->decision, owner, is_new, launch->problem) ||
	    (is_new && !make(launch, mount)) ||
	    !storage_ask(STORAGE_BEGIN_VOLUME, (struct entry_question){ owner, mount->source },
			 &is_unfilled, launch->problem))
		return false;
	if (is_unfilled)
		*PUSH(launch->arena, launch->unfilled) =
			(struct pair){ mount->source, mount->target };
	return true;
}

static bool is_unfilled(const struct launch *launch, const char *name)
{
	return *pairs_value(launch->unfilled, name);
}

bool volumes_prepare(struct launch *launch)
{
	EACH(mount, launch->info.spec.mounts)
		if (mount_is_volume(mount) && !is_unfilled(launch, mount->source) &&
		    !prepare(launch, mount))
			return false;
	return true;
}

const char *volumes_path(const struct launch *launch, const char *name)
{
	return arena_format(launch->arena, "%u/" VOLUMES_DISK "/%s%s", launch->caller->uid,
			    is_unfilled(launch, name) ? UNFILLED_PREFIX : "", name);
}

bool volumes_fill(struct launch *launch)
{
	const struct caller *caller = launch->caller;
	const bool is_remapped = identity_is_remapped(launch->info.spec.identity);

	EACH(volume, launch->unfilled)
		if (!storage_fill_volume(
			    (struct fill_question){ { caller->uid, volume->name },
						    launch->sandbox->short_id,
						    volume->value,
						    is_remapped,
						    is_remapped ? launch->owner.uid : caller->uid,
						    is_remapped ? launch->owner.gid : caller->gid },
			    launch->sandbox->guest.process, launch->problem))
			return false;
	holdings_close(&launch->holdings);
	return true;
}
