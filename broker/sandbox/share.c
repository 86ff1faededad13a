/*
 * What is free follows from the table, the CDI files and the allocations' files. Nothing else keeps
 * count, so a restart has nothing to restore.
 */
#include "broker/sandbox/share.h"

#include "broker/clients/config.h"
#include "broker/state/run_files.h"
#include "common/threads.h"
#include "policy/share.h"

static bool share_and_enter(struct launch *launch, struct share *share)
{
	/* Each launch must see what the last one got, so two that race take turns. */
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct sandbox *sandbox = launch->sandbox;
	struct sandbox_info info = sandbox->info;

	HOLD(&one_at_a_time);
	share->live = table_copy(share->arena, NULL);
	if (!allocations_read(share->arena, &share->all, launch->problem) ||
	    !policy_share_out(share, &info.spec))
		return false;
	launch->info = sandbox->info = sandbox_copy_info(&sandbox->arena, &info);
	return table_enter(sandbox, &launch->quotas, launch->problem);
}

bool share_and_enter_table(struct launch *launch)
{
	const struct spec_options *options = &launch->decision->spec.options;

	if (!options_need_share(options))
		return launch->is_in_table =
			       table_enter(launch->sandbox, &launch->quotas, launch->problem);

	/* Not the request's arena, or the caller would be charged for others' sandboxes. */
	OWNED_ARENA struct arena scratch = { 0 };
	struct share share = { &scratch,
			       launch->problem,
			       launch->policy,
			       launch->decision,
			       launch->request->spec.limits,
			       launch->caller->uid };
	struct inventory inventory = { 0 };

	if ((options->devices.n || options->gpus) && *launch->engine.cdi_folders) {
		if (!config_devices(&scratch, launch->engine.cdi_folders, &inventory,
				    launch->problem))
			return false;
		share.inventory = &inventory;
	}
	return launch->is_in_table = share_and_enter(launch, &share);
}

void share_check_allocation(struct sandbox *sandbox)
{
	const char *id = sandbox->info.spec.options.allocation;

	if (id && allocations_lack(id))
		sandbox_end(sandbox, END_ALLOCATION, NULL);
}
