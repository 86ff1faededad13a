#include "launcher/requests/slurm.h"

#include "launcher/base/launcher.h"

#define JOB_VARIABLE "SLURM_JOB_ID"

/* A site that has Slurm and no Prolog of ours must go on working. */
void slurm_add_allocation(struct spec_options *options)
{
	const char *id = launcher_variable(JOB_VARIABLE);

	if (id && access(broker_run_path(ALLOCATIONS_MARKER), F_OK) == 0)
		options->allocation = id;
}

void slurm_warn_without_allocation(const struct spec_options *options)
{
	static bool warned;
	const char *id = launcher_variable(JOB_VARIABLE);

	if (!id || warned || options->allocation)
		return;
	warned = true;
	text_say("warning: job %.64s has no allocation on this machine, so the sandbox is not held "
		 "to its processors, memory or end",
		 id);
}

void slurm_explain_absence(struct problem *problem)
{
	const char *id = launcher_variable(JOB_VARIABLE);
	struct problem fuller;

	if (!id)
		return;
	problem_set(&fuller, problem->code,
		    "%s. If job %.64s runs on this machine, Slurm's Prolog gave it none: ask the "
		    "administrator to look for gangway-prolog in the journal",
		    problem->message, id);
	memcpy(problem->message, fuller.message, sizeof problem->message);
}

bool allocation_has_sandbox(const struct allocation *allocation, const struct sandbox_info *sandbox)
{
	return sandbox->owner.uid == allocation->owner &&
	       streq(text_or_empty(sandbox->spec.options.allocation), allocation->id);
}

uint64_t allocation_memory_left(const char *id)
{
	sandbox_infos live = { 0 };
	allocations all = { 0 };
	struct problem problem;

	if (!id || !client_allocations(own_client(), &all, &problem) ||
	    !client_list(own_client(), (struct list_request){ 0 }, &live, &problem))
		return 0;
	EACH(allocation, all) {
		if (!streq(allocation->id, id))
			continue;
		EACH(sandbox, live)
			if (allocation_has_sandbox(allocation, sandbox))
				allocation->memory -= (uint64_t)number_min(
					(int64_t)allocation->memory,
					(int64_t)sandbox->spec.limits[LIMIT_MEMORY]);
		return allocation->memory;
	}
	return 0;
}
