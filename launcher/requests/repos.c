#include "launcher/requests/repos.h"

#include "launcher/base/program.h"
#include "launcher/base/user_files.h"
#include "policy/egress/git.h"
#include "policy/egress/held.h"

/* NULL if it names no host. */
static const char *path_of_url(const char *url)
{
	const char *scheme = strstr(url, "://"), *colon = strchr(url, ':');

	if (scheme)
		return text_after(url, "file:") ? NULL : strchrnul(scheme + strlen("://"), '/');
	return colon && strcspn(url, "/") > (size_t)(colon - url) ? colon + 1 : NULL;
}

const char *repo_of(const char *typed)
{
	const char *path = path_of_url(typed) ?: typed;
	char *repo = format("%s", path + (path != typed && *path == '/'));

	if (text_ends_with(repo, "/"))
		repo[strlen(repo) - 1] = 0;
	if (text_ends_with(repo, ".git"))
		repo[strlen(repo) - strlen(".git")] = 0;
	return repo;
}

bool repos_are_honoured(const struct profile *profile)
{
	EACH(held, profile->held) {
		const struct held_scope scope = held_scope_read(memory, held->scope);

		EACH(rule, scope.rules)
			if (held->is_minted || rule->repos.n ||
			    strstr(strings_join(memory, rule->paths, " "), REPO_IN_PATH))
				return true;
	}
	return false;
}

void repos_warn_of_misfits(const struct profile *profile, strings repos)
{
	strings patterns = { 0 };

	EACH(held, profile->held) {
		const struct held_scope scope = held_scope_read(memory, held->scope);

		EACH(rule, scope.rules)
			EACH(pattern, rule->repos)
				strings_add_once(memory, &patterns, *pattern);
	}
	EACH(repo, repos)
		if (patterns.n && name_fits_repo(*repo) && !git_repo_matches(patterns, *repo))
			text_say("warning: no git rule is for %s; the profile has %s", *repo,
				 strings_join(memory, patterns, ", "));
}

/* Those on this machine are left out. */
static strings repos_of_remotes(void)
{
	const struct program_result result =
		program_run(program_words(WORDS("git", "remote", "-v"), NULL), (struct bytes){ 0 });
	strings repos = { 0 };

	/* Each line is a name, a tab, a URL, a blank, and what it is for. */
	for (char *rest = format("%s", text_or_empty(result.output.data)), *line;
	     (line = strsep(&rest, "\n"));) {
		strsep(&line, "\t");

		const char *url = strsep(&line, " ");

		if (url && path_of_url(url) && name_fits_repo(repo_of(url)) &&
		    repos.n < MAX_LIST_ITEMS)
			strings_add_once(memory, &repos, repo_of(url));
	}
	return repos;
}

strings repos_of_checkout(strings typed, const char *note)
{
	const strings remotes = repos_of_remotes();
	strings known = { 0 };

	for (char *rest = format("%s", text_or_empty(user_file_read(note))), *repo;
	     (repo = strsep(&rest, "\n"));)
		if (*repo)
			strings_add(memory, &known, repo);

	const size_t before = known.n;

	EACH(repo, remotes) {
		if (!before || strings_have(typed, *repo))
			strings_add_once(memory, &known, *repo);
		else if (!typed.n && !strings_have(known, *repo))
			text_say("warning: leaving out %s, a new remote; if it is yours, give it "
				 "once with --repo",
				 *repo);
	}
	if (known.n != before)
		user_file_write(note, format("%s\n", strings_join(memory, known, "\n")));
	if (!typed.n && !known.n)
		text_say("warning: this folder has no remote, so held credentials are for every "
			 "repository "
			 "that the policy allows; narrow them with --repo");
	return typed.n ? typed : known;
}
