/*
 * Nothing that is stored of a container is a grant: each run is a new request, judged like any. Its
 * disk could only ever hold what that user's sandboxes wrote.
 */
#include "broker/sandbox/kept.h"

#include "broker/clients/storage.h"
#include "broker/state/resource_files.h"
#include "policy/resources.h"

#include <signal.h>

static bool make(struct launch *launch)
{
	const struct sandbox_info *info = &launch->info;
	struct resource made =
		holdings_describe_new(&launch->holdings, RESOURCE_CONTAINER, launch->caller,
				      info->spec.profile, info->name);

	EACH(other, launch->holdings.all)
		if (other->kind == RESOURCE_CONTAINER &&
		    (streq(other->name, info->name) || streq(other->id, info->spec.options.kept)))
			return problem_fail(
				launch->problem, ERROR_NAME_TAKEN,
				"you already have a stopped container named '%s'; start it, "
				"remove it, or choose another name",
				other->name);
	made.id = info->spec.options.kept;
	made.parent = info->spec.options.parent;
	made.container.sandbox = *info;
	made.container.description = launch->request->description;
	return policy_has_room_for(launch->decision->profile, RESOURCE_CONTAINER,
				   launch->holdings.all, launch->problem) &&
	       holdings_add(&launch->holdings, &made, launch->problem);
}

static struct resource *find(struct launch *launch)
{
	struct resource *found = resources_find(launch->holdings.all, RESOURCE_CONTAINER,
						launch->info.spec.options.kept);

	if (!found)
		problem_set(launch->problem, ERROR_NO_SUCH_SANDBOX,
			    "that container has been removed; make a new one");
	return found;
}

bool kept_prepare(struct launch *launch)
{
	const struct spec_options *options = &launch->info.spec.options;

	if (!options->kept)
		return true;
	if (options->kept_use == KEPT_FIRST_RUN)
		return make(launch);

	const struct resource *found = find(launch);

	if (!found)
		return false;
	if (!policy_allows_rerun(&found->container.sandbox, &launch->info, launch->problem))
		return false;
	sandbox_add_entered(launch->sandbox, found->container.ending.entered);
	return holdings_users(&launch->holdings, found).n == 1 ||
	       problem_fail(launch->problem, ERROR_IN_USE,
			    "the container '%s' is running, or its files are being copied; wait "
			    "for that",
			    found->name);
}

bool kept_attach(struct launch *launch)
{
	const struct spec *spec = &launch->info.spec;
	const struct sandbox *sandbox = launch->sandbox;
	struct attach_question question = { { launch->caller->uid, spec->options.kept },
					    sandbox->short_id,
					    spec->limits[LIMIT_DISK],
					    .is_remapped = identity_is_remapped(spec->identity),
					    .is_read_only = spec->read_only_root,
					    .uid = sandbox->process.host_uid,
					    .gid = sandbox->process.host_gid };

	if (!spec->options.kept)
		return true;
	/*
	 * As in Docker, only a tmpfs that was asked for loses its files. A read-only root needs
	 * them all.
	 */
	EACH(tmpfs, launch->layout.tmpfs)
		if (!spec->read_only_root && !strings_have(spec->options.wanted_tmpfs, tmpfs->path))
			strings_add(launch->arena, &question.places, tmpfs->path);
	return storage_attach_disk(question, sandbox->guest.process, launch->problem);
}

bool kept_note_run(struct launch *launch)
{
	struct holdings *holdings = &launch->holdings;

	if (!kept_is_run(&launch->info.spec))
		return true;

	struct resource *found =
		holdings_open(holdings, launch->caller->uid, launch->problem) ? find(launch) : NULL;

	if (!found)
		return false;

	strings *runs = &found->container.runs;

	strings_add(&holdings->arena, runs, launch->sandbox->short_id);
	for (; runs->n > KEPT_RUNS; runs->v++, runs->n--)
		run_file_remove(found->owner, runs->v[0]);
	sandbox_describe(launch->sandbox, &found->container.sandbox);

	bool ok = resource_file_write(found, launch->problem);

	holdings_close(holdings);
	launch->sandbox->is_kept_run = ok;
	return ok;
}

void kept_note_end(struct sandbox *sandbox)
{
	const char *output = text_or_empty(sandbox->final_report.subject);
	const enum end_cause cause = sandbox->end.cause;
	struct sandbox_info info;

	if (!sandbox->is_kept_run)
		return;
	sandbox_describe(sandbox, &info);

	OWNED_ARENA struct arena arena = { 0 };
	const strings own = credentials_of(&arena, &info);
	struct run_ending ending = { clock_wall(), STATUS_UNKNOWN, end_cause_names[cause],
				     info.main_state.restarts };

	EACH(name, info.entered)
		strings_add(&arena, &ending.entered, *name);
	/* Its credential files and sockets. */
	EACH(name, own)
		if (!strings_have(info.credentials, *name))
			strings_add_once(&arena, &ending.entered, *name);
	if (*output)
		ending.status = sandbox->final_report.status;
	else if (cause == END_OUT_OF_MEMORY)
		ending.status = STATUS_SIGNALLED + SIGKILL;
	run_file_write(info.owner.uid, sandbox->short_id, &ending, output);
}

void kept_recall(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct sandbox_info *info = &sandbox->info;
	resources all;

	if (!kept_is_run(&info->spec) ||
	    !resource_files_read(&arena, info->owner.uid, &all, &(struct problem){ 0 }))
		return;

	const struct resource *found =
		resources_find(all, RESOURCE_CONTAINER, info->spec.options.kept);

	/* The last broker may have noted its end, or died before it had noted its start. */
	sandbox->is_kept_run = found && !found->container.ending.at &&
			       strings_have(found->container.runs, sandbox->short_id);
}
