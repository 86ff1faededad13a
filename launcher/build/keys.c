#include "launcher/build/keys.h"

#include "common/hash.h"
#include "launcher/build/bases.h"
#include "policy/judge.h"

static const char *hashed(const struct wire *all)
{
	char hash[HASH_TEXT_SIZE];

	hash_text(all->data, all->at, hash);
	return arena_string(memory, hash_digits(hash));
}

static void add_list(struct wire *all, strings list)
{
	wire_strings(all, &list);
}

#define ADD_WORDS(all, ...)                                                                        \
	add_list(all, (strings){ (const char *[]){ __VA_ARGS__ },                                  \
				 sizeof(const char *[]){ __VA_ARGS__ } / sizeof(char *) })

static void add_input(struct wire *all, const struct input *input)
{
	const struct remote *remote = input->remote;

	ADD_WORDS(all, input->stage ? input->stage->result.id : input->digest,
		  input->unpacks ? "unpacks" : "");
	add_list(all, selection_words(memory, &input->selection));
	if (remote)
		ADD_WORDS(all, remote->url, remote->subdirectory,
			  remote->keeps_git_directory ? remote->ref : "no .git");
}

/* A credential's value is in none, as in Docker. */
const char *keys_of_step(const struct runner *runner, const char *before, const struct step *step)
{
	struct wire all = wire_writer(memory, KIB);

	ADD_WORDS(&all, before, format("%d %d %d", step->kind, step->is_script, step->offline),
		  json_line(memory, step->settings), text_or_empty(step->destination),
		  text_or_empty(step->owner), text_or_empty(step->mode));
	add_list(&all, step->directories);
	add_list(&all, step->argv);
	add_list(&all, step->arguments);
	EACH(input, step->inputs)
		add_input(&all, *input);
	EACH(mount, step->mounts)
		ADD_WORDS(&all, format("%d %d", mount->type, mount->input != NULL), mount->target,
			  mount->owner, mount->mode, text_or_empty(mount->variable),
			  mount->secret ? mount->secret->id : text_or_empty(mount->id));
	EACH(variable, runner->forwarded) {
		const bool is_plain =
			profile_variable_kind(runner->profile, variable->name) == VARIABLE_PLAIN;

		if (step->kind == STEP_RUN)
			ADD_WORDS(&all, variable->name,
				  is_plain ? text_or_empty(variable->value) : "");
	}
	return hashed(&all);
}

size_t keys_first_blocked(const struct stage *stage)
{
	for (size_t at = stage->done; at < stage->steps.n; at++)
		EACH(input, stage->steps.v[at].inputs)
			if ((*input)->stage && !stage_is_built((*input)->stage))
				return at;
	return stage->steps.n;
}

static size_t saves_of(own_images all, const char *id)
{
	size_t count = 0;

	/* A parent stands before its children. */
	for (size_t i = all.n; i--;) {
		if (streq(all.v[i].id, id)) {
			count++;
			id = all.v[i].parent;
		}
	}
	return count;
}

void keys_advance(const struct runner *runner, own_images cache, struct stage *stage)
{
	struct wire seed = wire_writer(memory, KIB);

	if (stage->key || (stage->parent && !stage_is_built(stage->parent)))
		return;
	if (stage->parent)
		stage->origin = stage->parent->result;
	else
		stage->origin.saves = saves_of(cache, stage->origin.id);
	stage->result = stage->origin;
	ADD_WORDS(&seed, stage->origin.id, bases_saved(&stage->origin, "", NULL).image.base);

	const char *key = stage->key = hashed(&seed);

	for (size_t at = 0, end = keys_first_blocked(stage); at < end && !runner->ignores_cache;
	     at++) {
		key = keys_of_step(runner, key, &stage->steps.v[at]);
		EACH(image, cache) {
			if (!streq(image->key, key))
				continue;
			stage->done = at + 1;
			stage->key = key;
			stage->result =
				bases_saved(&stage->origin, image->id, stage->steps.v[at].settings);
			stage->result.saves = saves_of(cache, image->id);
		}
	}
}
