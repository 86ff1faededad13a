/* COPY and ADD, as steps: one for each URL, and one for the sources between those. */
#include "common/hash.h"
#include "common/path.h"
#include "launcher/build/planning.h"
#include "launcher/build/settings.h"

struct remote *plan_remote(const struct scope *scope, const char *text)
{
	if (!strstr(text, "://") && !text_after(text, "git@"))
		return NULL;
	if (!text_after(text, "https://") && !text_after(text, "http://"))
		dockerfile_refuse(scope->line,
				  "only an http or https URL can be fetched; write a repository as "
				  "https://HOST/NAME.git");

	struct remote *remote = arena_alloc(memory, sizeof *remote);
	char *fragment = arena_string(memory, text);

	remote->url = strsep(&fragment, "#");
	remote->checksum = remote->ref = remote->subdirectory = "";
	remote->is_repository = text_ends_with(remote->url, ".git");
	if (remote->is_repository && fragment) {
		remote->ref = strsep(&fragment, ":");
		remote->subdirectory = layer_clean_path(memory, text_or_empty(fragment));
	}
	if (*remote->ref == '-')
		dockerfile_refuse(scope->line, "'%.64s' is no branch, tag or commit", remote->ref);
	return remote;
}

static bool switch_of(const struct scope *scope, const struct instruction *instruction,
		      const char *name, bool otherwise)
{
	const char *text = planning_flag(scope, instruction, name);

	return *text ? planning_truth(scope, format("--%s", name), text) : otherwise;
}

static const struct remote *remote_with_flags(const struct scope *scope,
					      const struct instruction *instruction,
					      struct remote *remote)
{
	const char *checksum = planning_flag(scope, instruction, "checksum");

	if (instruction->keyword != DO_ADD)
		dockerfile_refuse(scope->line, "COPY takes no URL; write ADD");
	remote->keeps_git_directory = switch_of(scope, instruction, "keep-git-dir", false);
	if (*checksum &&
	    !(remote->is_repository ? text_made_of(checksum, HEX_DIGITS)
				    : text_after(checksum, HASH_PREFIX) &&
					      hash_digits_valid(hash_digits(checksum))))
		dockerfile_refuse(scope->line, "write --checksum=%s",
				  remote->is_repository ? "COMMIT"
							: HASH_PREFIX " and 64 hex digits");
	if (*checksum)
		remote->checksum = remote->is_repository ? checksum : hash_digits(checksum);
	return remote;
}

static const char *destination_of(const struct planning *planning, const char *word,
				  bool must_be_directory)
{
	const char *given = expand_word(planning->scope, word),
		   *path = settings_path(planning->scope->settings, given);
	const bool is_directory = must_be_directory || text_ends_with(given, "/") ||
				  text_ends_with(format("/%s", given), "/.");

	EACH(volume, planning->stage->origin.volumes)
		if (path_within(path, settings_path(NULL, *volume)))
			dockerfile_refuse(planning->scope->line,
					  "the base has a VOLUME at %.300s, where nothing is kept; "
					  "choose another destination",
					  *volume);
	return format("%s%s", path, is_directory ? "/" : "");
}

static struct input *add_copy(struct planning *planning, const struct instruction *instruction,
			      struct input like, bool is_first)
{
	const struct scope *scope = planning->scope;
	const strings words = dockerfile_list(instruction);
	struct step *step =
		planning_add_step(planning, STEP_COPY, is_first ? instruction->shown : NULL);
	struct input *input = memcpy(arena_alloc(memory, sizeof like), &like, sizeof like);

	*PUSH(memory, step->inputs) = input;
	step->destination =
		destination_of(planning, words.v[words.n - 1], like.selection.keeps_parents);
	step->owner = planning_flag(scope, instruction, "chown");
	step->mode = planning_flag(scope, instruction, "chmod");
	if (*step->mode && !layer_change_mode(step->mode, &(uint32_t){ 0 }))
		dockerfile_refuse(scope->line,
				  "give --chmod in octal or in letters, such as 755 or u+x");
	if (!is_first && !text_ends_with(step->destination, "/"))
		dockerfile_refuse(scope->line,
				  "there are several sources, so end the destination with /");
	return input;
}

static void check_local(const struct planning *planning, const struct instruction *instruction,
			struct input *input)
{
	const size_t line = planning->scope->line;
	const bool has_from = *pairs_value(instruction->flags, "from");

	if (has_from && input->texts.n)
		dockerfile_refuse(line, "a here-document comes from no stage; leave out --from");
	if (*pairs_value(instruction->flags, "checksum"))
		dockerfile_refuse(line, "--checksum is for a URL alone; leave it out");
	if (input->selection.sources.n && !input->stage && !input->context)
		dockerfile_refuse(line, "there is no context to copy from; %s",
				  has_from ? "scratch has no files" : "use -f - and a directory");
	if (!input->stage)
		planning->recipe->inputs->check_input(input);
}

void plan_copy(struct planning *planning, const struct instruction *instruction)
{
	const struct scope *scope = planning->scope;
	const strings words = dockerfile_list(instruction);
	const struct heredoc *heredoc = instruction->heredocs.v;
	struct input like =
		*planning_new_input(planning, planning_flag(scope, instruction, "from"));
	LIST(struct input *) local = { 0 };
	struct input *input = NULL;
	size_t heredocs_left = instruction->heredocs.n;

	if (words.n < 2)
		dockerfile_refuse(scope->line, "give a source and a destination");
	like.selection.keeps_parents = switch_of(scope, instruction, "parents", false);
	EACH(flag, instruction->flags)
		if (streq(flag->name, "exclude"))
			strings_add(memory, &like.selection.excludes,
				    expand_word(scope, flag->value));
	for (size_t i = 0; i + 1 < words.n; i++) {
		const bool is_text = heredocs_left && dockerfile_is_heredoc(words.v[i]);
		const char *source = is_text ? "" : expand_word(scope, words.v[i]);
		struct remote *remote = plan_remote(scope, source);

		if (remote || !input || input->remote) {
			input = add_copy(planning, instruction, like, i == 0);
			input->unpacks = switch_of(scope, instruction, "unpack",
						   instruction->keyword == DO_ADD && !remote);
			if (!remote)
				*PUSH(memory, local) = input;
		}
		if (remote) {
			input->context = NULL;
			input->remote = remote_with_flags(scope, instruction, remote);
		} else if (is_text) {
			*PUSH(memory, input->texts) =
				(struct pair){ heredoc->name,
					       heredoc->expands ? expand_text(scope, heredoc->text)
								: heredoc->text };
			heredoc++;
			heredocs_left--;
		} else {
			strings_add(memory, &input->selection.sources, source);
		}
	}
	EACH(each, local)
		check_local(planning, instruction, *each);
}
