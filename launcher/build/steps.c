/*
 * A new sandbox and a save take the engine a quarter of a second, and most steps far less. So a
 * stage is saved only at its end, after slow work, and where a step needs another sandbox.
 */
#include "launcher/build/steps.h"

#include "launcher/build/bases.h"
#include "launcher/build/cache_mounts.h"
#include "launcher/build/context.h"
#include "launcher/build/keys.h"
#include "launcher/build/remote.h"
#include "launcher/build/run_step.h"
#include "launcher/requests/images.h"

#include <stdio.h>

/* Twice what a save costs, which is then worth less than doing that work again. */
#define SLOW (SECOND / 2)
/*
 * The engine takes 125 layers, the base's among them. After so many saves, only those that are
 * needed are made; and after so many, the image is first made into one layer.
 */
#define MANY_SAVES 30
#define MOST_SAVES 45
#define SHOWN_OF_A_STEP 200

size_t steps_in_all;

void steps_show(const struct step *step, bool is_cached)
{
	const bool in_bold = isatty(STDERR_FILENO) && !launcher_variable("NO_COLOR");

	if (!steps_in_all || !step->shown)
		return;
	fprintf(stderr, "%s[%zu/%zu]%s %s%s%s\n", in_bold ? "\033[1m" : "", step->number,
		steps_in_all, in_bold ? "\033[0m" : "",
		printable(format("%.*s", SHOWN_OF_A_STEP, step->shown)),
		strlen(step->shown) > SHOWN_OF_A_STEP ? "..." : "", is_cached ? " (cached)" : "");
}

/* With one sandbox for all that these steps take from it. */
static void gather_from(struct runner *runner, const struct stage *source, struct step *first,
			const struct step *end)
{
	runner_start(runner, first, &source->result, (struct outfit){ 0 });
	for (struct step *step = first; step < end; step++)
		EACH(input, step->inputs)
			if ((*input)->stage == source)
				(*input)->stream = runner_gather(runner, step, (*input)->selection);
	runner_stop(runner);
}

/* Before the stage's own sandbox starts, so that it needs room for only one, and that never idles.
 */
static void gather_all(struct runner *runner, struct step *first, const struct step *end)
{
	for (struct step *step = first; step < end; step++) {
		EACH(input, step->inputs) {
			if ((*input)->stream < 0 && (*input)->stage)
				gather_from(runner, (*input)->stage, step, end);
			if ((*input)->stream < 0 && (*input)->remote)
				remote_fetch(runner, step, *input);
			if ((*input)->stream < 0)
				context_gather(*input);
		}
	}
}

static void place(struct runner *runner, const struct step *step, const struct input *input)
{
	const char *words[] = { step->destination, step->owner, step->mode };
	struct task task = runner_guest_task(GUEST_PLACE, (strings){ words, ARRAY_LEN(words) });

	task.input = &input->stream;
	task.secrets = input->secrets;
	runner_run(runner, step, task);
}

/* `sources` gets the own images that it takes files from. */
static void carry_out(struct runner *runner, const struct stage *stage, const struct step *step,
		      mount_list volumes, strings *sources)
{
	steps_show(step, false);
	EACH(input, step->inputs) {
		const struct stage *source = (*input)->stage;

		if (source && source->result.image.base)
			strings_add_once(memory, sources, source->result.id);
	}
	if (step->directories.n)
		runner_run(runner, step, runner_guest_task(GUEST_DIRECTORIES, step->directories));
	if (step->kind == STEP_CLEAR)
		runner_run(runner, step, runner_guest_task(GUEST_CLEAR, (strings){ 0 }));
	if (step->kind == STEP_RUN)
		run_step(runner, stage, step, volumes);
	if (step->kind == STEP_COPY)
		place(runner, step, step->inputs.v[0]);
	EACH(input, step->inputs)
		fd_drop(&(*input)->stream);
}

static void save(struct runner *runner, struct stage *stage, const struct step *step,
		 const char *key, strings sources)
{
	runner_run(runner, step, runner_guest_task(GUEST_KEEP_HIDDEN, (strings){ 0 }));

	const char *id = own_image_save(
		(struct save_request){ runner->names[0], json_line(memory, step->settings),
				       .cache_key = key, .sources = sources });

	runner_stop(runner);
	stage->result = bases_saved(&stage->result, id, step->settings);
}

/* The same files, in one layer on the base. */
static void flatten(struct runner *runner, struct stage *stage, const struct step *next)
{
	const struct start_image deep = stage->result;
	struct input all = { stage, .selection.sources = { (const char *[]){ "/" }, 1 } };
	struct step copy = { STEP_COPY,		 next->line,  next->shown, deep.settings,
			     .destination = "/", .owner = "", .mode = "" };

	*PUSH(memory, copy.inputs) = &all;
	gather_from(runner, stage, &copy, &copy + 1);
	stage->result = bases_find_listed(runner, deep.image.base, next->line);
	runner_start(runner, &copy, &stage->result, (struct outfit){ 0 });
	runner_run(runner, &copy, runner_guest_task(GUEST_CLEAR, (strings){ 0 }));
	place(runner, &copy, &all);
	close(all.stream);
	save(runner, stage, &copy, stage->key, (strings){ (const char *[]){ deep.id }, 1 });
}

static bool has_secret(const struct step *step)
{
	EACH(mount, step->mounts)
		if (mount->type == RUN_SECRET)
			return true;
	return false;
}

static const char *caches_of(const struct step *step)
{
	strings words = { 0 };

	EACH(mount, step->mounts)
		if (mount->type == RUN_CACHE)
			strings_add(memory, &words,
				    format("%s %s %s %s", mount->owner, mount->mode, mount->id,
					   mount->target));
	return strings_join(memory, words, "\n");
}

/*
 * The end of the steps that can share the first one's sandbox, and the network that it needs. What
 * a sandbox was given it keeps, so a secret ends it; and after FROM scratch it still has its base's
 * variables.
 */
static const struct step *end_of_sandbox(const struct step *first, const struct step *end,
					 struct outfit *outfit)
{
	const struct step *step = first;

	for (; step < end && streq(caches_of(step), caches_of(first)); step++) {
		const unsigned network = step->offline ? OUTFIT_OFFLINE : OUTFIT_ONLINE;

		if (step->kind != STEP_RUN)
			continue;
		if (first->kind == STEP_CLEAR || (outfit->network && outfit->network != network))
			break;
		outfit->network = network;
		if (has_secret(step))
			return step + 1;
	}
	return step;
}

static void run_one_sandbox(struct runner *runner, struct stage *stage, const struct step *end)
{
	const struct step *step = &stage->steps.v[stage->done];
	const char *key = stage->key;
	struct outfit outfit = { 0 };
	strings sources = { 0 };

	if (stage->result.saves >= MOST_SAVES)
		flatten(runner, stage, step);
	end = end_of_sandbox(step, end, &outfit);
	cache_mounts_make(runner, step, &stage->result);
	outfit.volumes = cache_mounts_of(step);
	runner_start(runner, step, &stage->result, outfit);

	const int64_t slow = stage->result.saves < MANY_SAVES ? clock_after(SLOW) : NEVER;

	do {
		key = keys_of_step(runner, key, step);
		carry_out(runner, stage, step, outfit.volumes, &sources);
	} while (++step < end && clock_now() < slow);
	save(runner, stage, step - 1, key, sources);
	stage->key = key;
	stage->done = (size_t)(step - stage->steps.v);
}

void steps_run(struct runner *runner, struct stage *stage, size_t end,
	       void (*saved)(const struct stage *stage))
{
	gather_all(runner, stage->steps.v + stage->done, stage->steps.v + end);
	while (stage->done < end) {
		run_one_sandbox(runner, stage, stage->steps.v + end);
		saved(stage);
	}
}
