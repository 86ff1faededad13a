/*
 * Has the mounter pin a launch's mounts. The policy has judged their names; whether a name still
 * leads to the file that the launcher saw is the mounter's to find out.
 */
#include "broker/sandbox/mounts.h"

#include "broker/clients/mounter.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/layout.h"
#include "broker/sandbox/volumes.h"

#include <stdio.h>

static struct mounter_request request_for(const struct launch *launch,
					  enum mounter_operation operation)
{
	const struct sandbox_info *info = &launch->info;
	struct mounter_request request = { operation, info->owner.uid, info->owner.gid,
					   .hidden = launch->layout.mounts_hidden };

	EACH(group, info->owner.groups)
		request.groups[request.group_count++] = group->gid;
	switch (info->spec.identity) {
	case IDENTITY_ROOT:
	case IDENTITY_IMAGE:
		request.mapped_uid = launch->engine.remapped_uid + launch->owner.uid;
		request.mapped_gid = launch->engine.remapped_gid + launch->owner.gid;
		break;
	case IDENTITY_CALLER:
		break; /* it has the caller's own ids, so there is nothing to map */
	}
	return request;
}

/* A volume has all of the sandbox's ids, from its root's on. */
static struct mounter_request request_about(const struct launch *launch,
					    enum mounter_operation operation,
					    const struct mount *mount)
{
	struct mounter_request request = request_for(launch, operation);

	request.type = mount->type;
	request.read_only = mount->read_only;
	request.must_own = mount->kind == MOUNT_SOCKET;
	request.device = mount->device;
	request.inode = mount->inode;
	request.is_stored = mount_is_volume(mount);
	if (request.is_stored) {
		request.mapped_uid -= launch->owner.uid;
		request.mapped_gid -= launch->owner.gid;
	}
	snprintf(request.source, sizeof request.source, "%s",
		 request.is_stored ? volumes_path(launch, mount->source) : mount->source);
	snprintf(request.target, sizeof request.target, "%s", mount->target);
	return request;
}

static bool ask_for_each(struct launch *launch, enum mounter_operation operation,
			 uint8_t restrictions[MAX_MOUNTS])
{
	struct mounter_reply reply;

	EACH(mount, launch->info.spec.mounts) {
		struct mounter_request request = request_about(launch, operation, mount);

		if (!mounter_ask(launch_mounter(launch), &request, &reply))
			return mounts_explain_failure(mount->source, &reply, launch->problem);
		*restrictions++ = reply.restrictions;
		if (*reply.path)
			*PUSH(launch->arena, launch->binds) =
				(struct pair){ arena_string(launch->arena, reply.path),
					       mount->target };
	}
	return true;
}

static bool stage_covers(struct launch *launch)
{
	struct mounter_request request = request_for(launch, MOUNTER_COVER);
	struct mounter_reply reply;

	EACH(cover, launch->request->protection.covers) {
		request.type = cover->type;
		request.inode = cover->inode;
		request.has_text = cover->text != NULL;
		snprintf(request.target, sizeof request.target, "%s", cover->target);
		if (!mounter_ask_with(launch->mounter, &request, cover->text ? cover->text : "",
				      &(struct fds){ 0 }, &reply))
			return mounts_explain_failure(cover->target, &reply, launch->problem);
	}
	return true;
}

bool mounts_stage(struct launch *launch)
{
	return ask_for_each(launch, MOUNTER_STAGE, launch->sandbox->restrictions) &&
	       (layout_maps_to_a_user(&launch->info.spec) || stage_covers(launch));
}

bool mounts_check(struct launch *launch, const struct sandbox *spare)
{
	uint8_t restrictions[MAX_MOUNTS] = { 0 };
	launch->mounter = -1;

	bool sound = ask_for_each(launch, MOUNTER_CHECK_SOURCE, restrictions);

	fd_drop(&launch->mounter);
	return sound && memcmp(restrictions, spare->restrictions, sizeof restrictions) == 0;
}

bool mounts_find_again(const struct caller *owner, const struct mount *mount)
{
	const struct launch as_owner = { .info = { .owner = *owner,
						   .spec.identity = IDENTITY_CALLER } };
	struct mounter_request request = request_about(&as_owner, MOUNTER_CHECK_SOURCE, mount);
	OWNED_FD int mounter = mounter_connect();

	return mounter_ask(mounter, &request, &(struct mounter_reply){ 0 });
}

bool mounts_observe(struct launch *launch)
{
	int *writes = &launch->sandbox->guard.writes;
	struct mounter_reply reply;

	if (!protection_has_guard(&launch->request->protection))
		return true;
	EACH(mount, launch->info.spec.mounts) {
		if (mount->read_only || mount->type == TYPE_SOCKET || mount_is_volume(mount))
			continue;

		struct mounter_request request = request_about(launch, MOUNTER_OBSERVE, mount);
		OWNED_FD int opened = guest_open_mount(launch->sandbox, mount->target);
		struct fds fds = { { opened }, opened >= 0 };

		fd_drop(writes);
		if (!mounter_ask_with(launch->mounter, &request, "", &fds, &reply))
			return mounts_explain_failure(mount->source, &reply, launch->problem);
		*writes = fds.n ? fds.v[0] : -1;
	}
	return true;
}

static bool ask(struct launch *launch, enum mounter_operation operation)
{
	struct mounter_request request = { operation };
	struct mounter_reply reply;

	return mounter_ask(launch->mounter, &request, &reply) ||
	       problem_fail(launch->problem, ERROR_MOUNT_FAILED,
			    "cannot complete the mounts (%s); tell the administrator",
			    strerror(reply.error));
}

/* Whichever user the guest names, the sandbox's root could have become. */
static bool stage_for_its_user(struct launch *launch)
{
	return guest_find_user(launch->sandbox, launch->info.spec.options.user, &launch->owner,
			       launch->problem) &&
	       ask(launch, MOUNTER_RESTAGE) &&
	       ask_for_each(launch, MOUNTER_STAGE, launch->sandbox->restrictions) &&
	       stage_covers(launch);
}

bool mounts_reveal(struct launch *launch)
{
	return (!layout_maps_to_a_user(&launch->info.spec) || stage_for_its_user(launch)) &&
	       (!launch->layout.mounts_hidden || ask(launch, MOUNTER_REVEAL));
}
