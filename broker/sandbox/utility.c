/*
 * A utility container is as confined as any sandbox, and has no value, network or mount of the
 * host's. A survey has a record of its own. Tidying is covered by the record of its save.
 */
#include "broker/sandbox/utility.h"

#include "broker/sandbox/layout.h"
#include "broker/state/run_files.h"
#include "broker/state/states.h"
#include "ipc/utility.h"

#include <linux/capability.h>

static bool lay_out(struct launch *launch, const struct sandbox_info *info, uint32_t occupied)
{
	return layout_make(launch->arena, info, &launch->engine, launch->image, occupied,
			   &launch->layout, launch->problem);
}

int64_t utility_run(struct launch *launch, const char *name, strings words, char *container)
{
	struct sandbox_info bare = launch->info;
	const struct container_plan plan = { &bare,
					     name,
					     &launch->engine,
					     &launch->layout,
					     launch->binds,
					     launch->image->layers,
					     .utility_words = words };

	bare.spec.network = NETWORK_NONE;
	bare.spec.tmpfs.n = bare.spec.mounts.n = bare.spec.read_only_root = 0;
	bare.spec.options = (struct spec_options){ 0 };
	/* To copy a kept container's files with their owners, whatever that itself may do. */
	if (launch->binds.n)
		bare.spec.capabilities = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE |
					 1U << CAP_FOWNER | 1U << CAP_FSETID;
	/* The marker tells a later broker that this container was no sandbox. */
	states_mark(name);
	if (!lay_out(launch, &bare, 0) ||
	    !engine_create(launch->arena, &plan, container, &(bool){ false }, launch->problem) ||
	    !engine_act(container, "/start", launch->problem))
		return -1;
	problem_set(launch->problem, ERROR_GUEST_FAILED,
		    "our program did not run in the image; try again with more memory");
	return engine_wait(container, launch->binds.n ? ENGINE_SAVING : ENGINE_QUICK);
}

bool utility_end(const char *name, char *container, struct problem *problem)
{
	if (*container && !engine_remove(container))
		return problem_fail(problem, ERROR_ENGINE_UNAVAILABLE,
				    "the engine cannot remove a container; tell the administrator");
	*container = 0;
	states_forget(name);
	return true;
}

static bool survey(struct launch *launch, const char *note)
{
	const char *name = launch->sandbox->short_id, *word = GUEST_SURVEY;
	char *container = launch->sandbox->process.container; /* so that a failure removes it */
	int64_t status = launch->record(launch, RECORD_SURVEY)
				 ? utility_run(launch, name, (strings){ &word, 1 }, container)
				 : -1;
	/* What kept the guest from answering will stop the sandbox too, with a better message. */
	bool answered = (status & ~SURVEY_ALL) == UTILITY_DONE;

	if (answered)
		notes_write(note, (char[]){ (char)status, 0 });
	return status >= 0 && utility_end(name, container, launch->problem) &&
	       lay_out(launch, &launch->info, answered ? status & SURVEY_ALL : 0);
}

/* One for each identity, since what a sandbox cannot read is not hidden from it. */
static const char *survey_note(struct arena *arena, const char *identity, const char *files)
{
	return arena_format(arena, "survey-%s-%s", identity, files);
}

void utility_forget_surveys(const char *layers)
{
	OWNED_ARENA struct arena arena = { 0 };

	for (const char *const *identity = identity_names; *identity; identity++)
		notes_remove(survey_note(&arena, *identity, layers));
}

bool utility_survey_and_lay_out(struct launch *launch)
{
	const struct image_info *image = launch->image;
	const char *note = survey_note(launch->arena, identity_names[launch->info.spec.identity],
				       image->layers ? image->layers : image->id);
	const char *short_id = launch->sandbox->short_id, *known = notes_read(launch->arena, note);

	return lay_out(launch, &launch->info, known ? *known & SURVEY_ALL : 0) &&
	       guest_dir_make(short_id, layout_guest_files(launch->arena, &launch->info),
			      launch->problem) &&
	       (known || !launch->info.spec.tmpfs.n || survey(launch, note));
}
