#include "launcher/build/run_step.h"

#include "launcher/build/settings.h"

/* `entry` is NAME or NAME=VALUE. */
static bool sets_one_of(variables env, const char *entry)
{
	const size_t length = strcspn(entry, "=");

	EACH(variable, env)
		if (strlen(variable->name) == length && strncmp(variable->name, entry, length) == 0)
			return true;
	return false;
}

/*
 * The sandbox has its image's variables, but for those that the broker sets itself. All that the
 * stage has set are given each time, so a step is the same wherever the last save was.
 */
static strings variables_to_add(const struct stage *stage, const struct step *step,
				variables forwarded)
{
	const strings wanted = json_member_texts(memory, step->settings, "Env"),
		      inherited = json_member_texts(memory, stage->origin.settings, "Env"),
		      present = json_member_texts(memory, stage->result.settings, "Env");
	strings words = { 0 };

	EACH(entry, wanted)
		if (strchr(*entry, '=') && **entry != '-' && !sets_one_of(forwarded, *entry) &&
		    (!strings_have(inherited, *entry) || !strings_have(present, *entry) ||
		     text_after(*entry, "HOME=") || text_after(*entry, "APT_CONFIG=")))
			strings_add(memory, &words, *entry);
	EACH(entry, step->arguments)
		if (**entry != '-' && !sets_one_of(forwarded, *entry))
			strings_add(memory, &words, *entry);
	return words;
}

/* The RUN itself is given each, so that its record shows them. It keeps only those of env=. */
static void add_secrets(const struct step *step, struct task *task, strings *words)
{
	variables given = { 0 };

	EACH(mount, step->mounts) {
		if (mount->type != RUN_SECRET)
			continue;
		*PUSH(memory, given) = mount->secret->variable;
		EACH(held, mount->secret->held)
			*PUSH(memory, given) = *held;
		EACH(found, mount->secret->found.secrets)
			*PUSH(memory, task->secrets.secrets) = *found;
		if (*mount->variable)
			strings_add(memory, words,
				    format(STEP_COPY_OF "%s=%s", mount->variable,
					   mount->secret->variable.name));
	}
	EACH(variable, given) {
		bool is_wanted = false;

		if (sets_one_of(task->command.env, variable->name))
			continue;
		*PUSH(memory, task->command.env) = *variable;
		EACH(mount, step->mounts)
			is_wanted |= streq(text_or_empty(mount->variable), variable->name);
		if (!is_wanted)
			strings_add(memory, words, format(STEP_UNSET "%s", variable->name));
	}
}

/* In the order of the volumes' names, so that no two steps wait for each other. */
static void add_locks(const struct step *step, mount_list volumes, strings *words)
{
	strings locks = { 0 };
	const char *last = "";

	EACH(volume, volumes)
		EACH(mount, step->mounts)
			if (mount->is_locked && streq(mount->target, volume->target))
				strings_add(memory, &locks,
					    format("%s" STEP_LOCK "%s", volume->source,
						   volume->target));
	strings_sort(locks);
	EACH(lock, locks) {
		const char *word = strstr(*lock, STEP_LOCK);

		if (strncmp(last, *lock, (size_t)(word - *lock)) != 0)
			strings_add(memory, words, word);
		last = *lock;
	}
}

static struct task task_of(const struct runner *runner, const struct stage *stage,
			   const struct step *step, mount_list volumes)
{
	const char *user = json_member_text(step->settings, "User");
	strings words = variables_to_add(stage, step, runner->forwarded);
	struct task task = { { step->argv } };

	EACH(variable, runner->forwarded)
		if (!step->offline || !held_named(runner->profile->held, variable->name))
			*PUSH(memory, task.command.env) = *variable;
	add_secrets(step, &task, &words);
	add_locks(step, volumes, &words);
	if (words.n || step->is_script) {
		strings_add(memory, &words, step->is_script ? STEP_SCRIPT : STEP_PROGRAM);
		EACH(word, step->argv)
			strings_add(memory, &words, *word);
		task.command.argv = runner_guest_task(GUEST_STEP, words).command.argv;
	}
	task.command.workdir = settings_path(step->settings, "");
	if (*user)
		task.command.user = user;
	return task;
}

static void lend(struct runner *runner, const struct step *step, const struct run_mount *mount)
{
	const char *words[] = { mount->target, mount->type == RUN_BIND ? "" : mount->owner,
				mount->mode,
				mount->secret  ? LEND_SECRET
				: mount->input ? LEND_FILES
					       : LEND_DIRECTORY };
	struct task task = runner_guest_task(GUEST_LEND, (strings){ words, ARRAY_LEN(words) });

	if (mount->secret) {
		strings_add(memory, &task.command.argv, mount->secret->variable.name);
		*PUSH(memory, task.command.env) = mount->secret->variable;
		task.secrets = mount->secret->found;
	} else if (mount->input) {
		task.input = &mount->input->stream;
		task.secrets = mount->input->secrets;
	}
	runner_run(runner, step, task);
}

void run_step(struct runner *runner, const struct stage *stage, const struct step *step,
	      mount_list volumes)
{
	bool has_lent = false;

	EACH(mount, step->mounts) {
		const char *words[] = { mount->target, mount->owner, mount->mode };
		const bool is_volume = mounts_have_target(volumes, mount->target);

		/* Whoever made the volume may not have got that far. */
		if (is_volume)
			runner_run(runner, step,
				   runner_guest_task(GUEST_BEGIN_CACHE,
						     (strings){ words, ARRAY_LEN(words) }));
		if (is_volume || !*mount->target)
			continue;
		lend(runner, step, mount);
		has_lent = true;
	}
	runner_run(runner, step, task_of(runner, stage, step, volumes));
	if (has_lent)
		runner_run(runner, step, runner_guest_task(GUEST_TAKE_BACK, (strings){ 0 }));
}
