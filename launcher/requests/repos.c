#include "launcher/requests/repos.h"

#include "launcher/base/program.h"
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

strings repos_of_remotes(void)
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
