/* Files in a tmpfs count as memory, and stay when the process that wrote them is killed. */
#include "launcher/settings/tmpfs.h"

#include "common/path.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/slurm.h"

#define LEAST_RESERVE (24 * MIB)
#define DEFAULT_SHM (64 * MIB)
#define GRAIN (64 * KIB)

struct share {
	struct tmpfs tmpfs;
	uint64_t weight; /* 0 once its size is settled */
};
typedef LIST(struct share) shares;

static bool is_mounted(const struct spec_request *spec, const char *path)
{
	EACH(mount, spec->mounts)
		if (streq(mount->target, path))
			return true;
	return false;
}

/* Most goes to the places where commands really write. */
static uint64_t weight_of(const struct spec_request *spec, const char *path, const char *home)
{
	if (streq(path, "/workspace"))
		return 16;
	return streq(path, "/tmp") || (path_within(home, path) && !is_mounted(spec, home)) ? 8 : 1;
}

/* By weight, and what one does not need goes to the others. */
static void divide(shares all, uint64_t room)
{
	uint64_t weights = 0;

	EACH(share, all)
		weights += share->weight;
	for (bool settled_any = true; settled_any;) {
		settled_any = false;
		EACH(share, all) {
			if (!share->weight || share->tmpfs.size > room / weights * share->weight)
				continue;
			room -= share->tmpfs.size;
			weights -= share->weight;
			share->weight = 0;
			settled_any = true;
		}
	}
	EACH(share, all)
		if (share->weight && weights)
			share->tmpfs.size = (room / weights * share->weight / GRAIN + 1) * GRAIN;
}

/* In an allocation the default shrinks. A task's live sandbox would give up what it has. */
static uint64_t memory_of(const struct spec_request *spec, const struct profile *profile,
			  const struct view *view)
{
	const struct spec *live = &view->sandbox.spec;
	const char *allocation = text_or_empty(spec->options.allocation);
	uint64_t usual = profile->limits[LIMIT_MEMORY];

	if (spec->limits[LIMIT_MEMORY] || !*allocation)
		return spec->limits[LIMIT_MEMORY] ? spec->limits[LIMIT_MEMORY] : usual;

	uint64_t left =
		view->has_sandbox && streq(text_or_empty(live->options.allocation), allocation)
			? live->limits[LIMIT_MEMORY]
			: allocation_memory_left(allocation);

	return left && left < usual ? left : usual;
}

void tmpfs_fit_memory(struct spec_request *spec, const struct profile *profile,
		      const struct view *view)
{
	uint64_t limit = memory_of(spec, profile, view);
	uint64_t reserve = limit / 8 > LEAST_RESERVE ? limit / 8 : LEAST_RESERVE;
	const char *home =
		policy_home(memory, &view->caller, request_identity(spec, profile), spec->mounts);
	shares all = { 0 };

	if (!limit)
		return;
	*PUSH(memory, all) = spec->shm_size ? (struct share){ { NULL, spec->shm_size }, 16 }
					    : (struct share){ { NULL, DEFAULT_SHM }, 1 };
	EACH(tmpfs, profile->tmpfs)
		if (!is_mounted(spec, tmpfs->path))
			*PUSH(memory, all) =
				(struct share){ *tmpfs, weight_of(spec, tmpfs->path, home) };
	divide(all, limit > 2 * reserve ? limit - reserve : limit / 2);
	EACH(share, all) {
		if (share->weight && !share->tmpfs.path)
			spec->shm_size = share->tmpfs.size;
		else if (share->weight && spec->tmpfs.n < MAX_MOUNTS)
			*PUSH(memory, spec->tmpfs) = share->tmpfs;
	}
}

void tmpfs_fit_spares(struct spec_request *spec, const struct view *view)
{
	const struct profile *profile = view_profile(view, spec->profile);

	if (profile && profile->spares && !spec->tmpfs.n && !spec->shm_size &&
	    !options_need_share(&spec->options))
		tmpfs_fit_memory(spec, profile, view);
}
