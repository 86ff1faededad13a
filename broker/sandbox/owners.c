/* Shifted owners give a sandbox nothing, so it still runs where the kernel cannot map them. */
#include "broker/sandbox/owners.h"

#include "broker/clients/storage.h"
#include "common/text.h"

#include <stdatomic.h>

static atomic_bool is_beyond_the_kernel;

bool owners_are_shifted(const struct launch *launch)
{
	return launch->engine.remapped && !identity_is_remapped(launch->info.spec.identity);
}

bool owners_unshift(struct launch *launch, const struct container_state *state)
{
	const struct owners_question question = {
		launch->sandbox->short_id,	 state->pid,	launch->engine.remapped_uid,
		launch->engine.remapped_gid,	 state->layers, state->changes,
		launch->info.spec.read_only_root
	};
	uint64_t is_done = true;

	if (owners_are_shifted(launch) &&
	    !storage_unshift_owners(question, launch->sandbox->guest.process, &is_done,
				    launch->problem))
		return false;
	if (!is_done && !atomic_exchange(&is_beyond_the_kernel, true))
		text_say("sandboxes that run as their caller see shifted owners on an image's "
			 "files; use Linux 5.19 or later, with the engine's data on ext4, XFS or "
			 "btrfs");
	return true;
}
