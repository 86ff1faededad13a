/* agent: a whole agent in a sandbox, on a draft of the current folder. */
#include "common/hash.h"
#include "launcher/agents/preparation.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/run.h"
#include "launcher/cli/workspaces.h"
#include "launcher/draft/draft.h"
#include "launcher/options/workspace.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/repos.h"
#include "launcher/streams/signals.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: gangway agent [OPTION]... claude|codex|gemini [ARG]...\n"
	"Runs the agent in a sandbox, on a draft of this folder, with its key held outside and\n"
	"its own prompts off. On a terminal it outlasts your connection: leave with Ctrl-P\n"
	"Ctrl-Q, and come back with the same command. --mount-cwd gives it the folder itself.\n\n"
	"  -d                           start it, and do not attach\n"
	"  --name NAME                  of the sandbox; by default that of the draft\n"
	"  --image IMAGE                in place of the administrator's, or of one that is built\n"
	"  --rebuild                    build the image anew, for the agent's latest release\n"
	"  --login                      use a subscription, which the sandbox can read, and no "
	"key\n"
	"\n" SANDBOX_HELP "\n" VARIABLE_HELP "\n"
	"Example:\n"
	"  gangway agent --docker claude -p 'make the tests pass'\n";

/* FOLDER-AGENT. With `is_unique`, a hash tells folders of one name apart. */
static const char *name_here(const char *here, const char *agent, bool is_unique)
{
	char hash[HASH_TEXT_SIZE], *folder = format("%.24s", strrchr(here, '/') + 1);

	for (char *at = folder; *at; at++)
		if (!strchr(LETTERS DIGITS, *at))
			*at = at == folder ? 'x' : '-';
	hash_text(here, strlen(here), hash);
	return format("%s-%s%s%.*s", *folder ? folder : "root", agent, is_unique ? "-" : "",
		      is_unique ? 6 : 0, hash_digits(hash));
}

static void choose_place(const char *agent, struct plan *plan)
{
	struct mount_options *mounts = &plan->mounts;
	const struct workspaces found = workspaces_look(plan->request.spec.profile);
	const bool is_default = !mounts->draft && !mounts->cwd;
	char here[PATH_MAX];

	if (!getcwd(here, sizeof here))
		die(ERROR_BAD_WORKDIR, "the current folder is gone; go to a project's folder");
	if (is_default) {
		const char *origin = draft_named(found.root, name_here(here, agent, false)).origin;
		const char *unique = name_here(here, agent, true);

		mounts->draft =
			draft_named(found.root, unique).origin || (origin && !streq(origin, here))
				? unique
				: name_here(here, agent, false);
		mounts->renews_draft =
			!workspaces_users(&found, draft_named(found.root, mounts->draft).directory)
				 .n;
	}
	if (!*plan->request.name)
		plan->request.name = mounts->draft ? mounts->draft : name_here(here, agent, true);
	if (!mounts->workspace)
		mounts->workspace = format("agent-%s", agent);
	mounts->workspace_root = found.root;
}

static void add_git_identity(strings *argv, const char *key, const char *suffix)
{
	const struct program_result result =
		program_run(program_words(WORDS("git", "config", key), NULL), (struct bytes){ 0 });

	for (const char *const *role = WORDS("AUTHOR", "COMMITTER"); *role; role++) {
		const char *name = format("GIT_%s_%s", *role, suffix);
		const char *value = launcher_variable(name) ?: launcher_trim(result.output.data);

		if (*value)
			strings_add(memory, argv, format("%s=%s", name, value));
	}
}

/* Its settings are words of the command, and so on record, whatever variables the profile lists. */
static strings command_of(const struct agent *agent, strings words)
{
	strings argv = program_words(WORDS("env"), NULL);

	add_git_identity(&argv, "user.name", "NAME");
	add_git_identity(&argv, "user.email", "EMAIL");
	EACH(pair, agent->env)
		strings_add(memory, &argv, format("%s=%s", pair->name, pair->value));
	for (const char *const *word =
		     WORDS("sh", "-c", format("%s\nexec \"$@\"", text_or_empty(agent->setup)),
			   agent->name);
	     *word; word++)
		strings_add(memory, &argv, *word);
	EACH(word, agent->command)
		strings_add(memory, &argv, *word);
	EACH(word, words)
		strings_add(memory, &argv, *word);
	return argv;
}

static void narrow_to_remotes(struct plan *plan, const struct view *view)
{
	struct spec_request *spec = &plan->request.spec;
	const struct profile *profile = view_profile(view, spec->profile);
	char here[PATH_MAX], hash[HASH_TEXT_SIZE];

	if (!profile || !repos_are_honoured(profile) || !getcwd(here, sizeof here))
		return;
	hash_text(here, strlen(here), hash);
	spec->options.repos = repos_of_checkout(
		spec->options.repos,
		format("%s/.repos/%.32s", plan->mounts.workspace_root, hash_digits(hash)));
}

static void say_what_next(const struct plan *plan)
{
	const char *draft = plan->mounts.draft;

	if (draft)
		text_say("its work is in a draft; see 'gangway draft diff %s', and then 'gangway "
			 "draft apply %s'",
			 draft, draft);
}

/* False if that is not known, so that no agent is stopped for a lost answer. */
static bool has_ended(const char *name)
{
	struct problem problem;
	job_infos jobs;

	if (!job_list(name, &jobs, &problem))
		return sandbox_has_gone(&problem);
	EACH(job, jobs)
		if (streq(job->name, MAIN_JOB))
			return job->has_ended;
	return false;
}

static int attach(const struct plan *plan)
{
	const char *name = plan->request.name;
	struct outcome outcome;

	signals_catch(NULL);
	if (!job_attach(name, MAIN_JOB, (struct attachment){ true, true, .begin = true }, &outcome))
		die_of(&outcome.problem);

	const strings remarks = outcome_remarks(&outcome, false);

	if (!has_ended(name)) {
		text_say("it runs on; come back with 'gangway attach %s'", name);
		return 0;
	}
	EACH(remark, remarks)
		text_say("%s", *remark);
	/* So that its name and its draft are free when we return. */
	(void)!sandbox_stop(name, &(struct problem){ 0 });
	say_what_next(plan);
	return (int)outcome.report.status;
}

/* Whether the live sandbox of that name is this agent's, on this draft or folder. */
static bool is_the_same(const struct plan *plan, const struct sandbox_info *live)
{
	const struct mount_options *mounts = &plan->mounts;
	const char *home = format("/%s/home", workspace_name(mounts->workspace));
	char here[PATH_MAX], real[PATH_MAX];
	size_t found = 0;

	if (!getcwd(here, sizeof here))
		return false;

	const struct draft draft = mounts->draft
					   ? draft_named(mounts->workspace_root, mounts->draft)
					   : (struct draft){ .files = here, .origin = here };

	EACH(mount, live->spec.mounts)
		found += text_ends_with(mount->source, home) ||
			 (realpath(draft.files, real) && streq(mount->source, real));
	return found == 2 && streq(text_or_empty(draft.origin), here);
}

int agent_main(struct args *args)
{
	struct plan plan = { .request = request_new(OP_RUN) };
	struct request *request = &plan.request;
	struct agent_wishes wishes = { 0 };
	struct problem problem;
	struct view view;
	bool detaches = false;

	args->help = help;
	while (args_at_option(args))
		if (!plan_sandbox_option(args, &plan) && !plan_variable_option(args, &plan) &&
		    !args_flag(args, "detach", 'd', &detaches) &&
		    !args_text(args, "name", 0, &request->name) &&
		    !args_text(args, "image", 0, &wishes.image) &&
		    !args_flag(args, "rebuild", 0, &wishes.rebuilds) &&
		    !args_flag(args, "login", 0, &wishes.logs_in))
			args_reject(args);
	args_expect(args, 1, SIZE_MAX, "an agent, such as claude");

	const struct agent agent = agent_named(args->operands.v[0]);
	const strings words = { args->operands.v + 1, args->operands.n - 1 };
	const bool on_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

	if (!client_view(own_client(), "", &view, &problem))
		die_of(&problem);
	if (!*request->spec.profile)
		request->spec.profile = agent_profile(&agent, &view);
	choose_place(agent.name, &plan);
	if (!client_view(own_client(), request->name, &view, &problem))
		die_of(&problem);
	if (view.has_sandbox) {
		if (!on_terminal || detaches || words.n || wishes.rebuilds ||
		    !is_the_same(&plan, &view.sandbox))
			die(ERROR_STILL_RUNNING,
			    "your sandbox '%s' is running; join it with 'gangway attach %s', end "
			    "it "
			    "with 'gangway stop %s', or start another with --draft NAME",
			    request->name, request->name, request->name);
		return attach(&plan);
	}
	request->command.entrypoint = "";
	request->command.argv = command_of(&agent, words);
	if (on_terminal || detaches) {
		request->operation = OP_START;
		request->command.flags =
			COMMAND_DETACH | COMMAND_MAIN | COMMAND_TTY | COMMAND_STDIN;
		request->command.held_back = !detaches;
	} else if (!isatty(STDIN_FILENO)) {
		request->command.flags = COMMAND_STDIN;
	}
	narrow_to_remotes(&plan, &view);
	agent_prepare(&agent, wishes, &view, &plan);

	const struct outcome outcome = plan_carry_out(&plan);

	if (request->operation == OP_RUN)
		say_what_next(&plan);
	else if (!outcome.report.failure)
		return detaches ? puts(request->name) < 0 : attach(&plan);
	return (int)outcome.report.status;
}
