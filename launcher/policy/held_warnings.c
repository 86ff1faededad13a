#include "launcher/policy/held_warnings.h"

#include "launcher/base/launcher.h"
#include "launcher/policy/secret_file.h"
#include "launcher/policy/warnings.h"
#include "policy/egress/held.h"
#include "policy/egress/judge.h"

/* Requests by which GitHub, GitLab and Gitea move a ref. O/R stands for a repository. */
static const struct pair ways_to_move_refs[] = {
	{ "POST", "/O/R.git/git-receive-pack" },
	{ "POST", "/graphql" },
	{ "POST", "/api/graphql" },
	{ "POST", "/repos/O/R/git/refs" },
	{ "PATCH", "/repos/O/R/git/refs/heads/main" },
	{ "DELETE", "/repos/O/R/git/refs/heads/main" },
	{ "PUT", "/repos/O/R/contents/README" },
	{ "DELETE", "/repos/O/R/contents/README" },
	{ "POST", "/repos/O/R/contents" },
	{ "POST", "/repos/O/R/merges" },
	{ "POST", "/repos/O/R/merge-upstream" },
	{ "POST", "/repos/O/R/releases" },
	{ "POST", "/repos/O/R/branches" },
	{ "POST", "/repos/O/R/branches/main/rename" },
	{ "PUT", "/repos/O/R/pulls/1/merge" },
	{ "POST", "/repos/O/R/pulls/1/merge" },
	{ "PUT", "/repos/O/R/pulls/1/update-branch" },
	{ "POST", "/api/v4/projects/O%2FR/repository/commits" },
	{ "POST", "/api/v4/projects/O%2FR/repository/branches" },
	{ "POST", "/api/v4/projects/O%2FR/repository/tags" },
	{ "PUT", "/api/v4/projects/O%2FR/repository/files/README" },
	{ "PUT", "/api/v4/projects/O%2FR/merge_requests/1/merge" },
};

/* A server of one's own has its API under one of these. */
static const char *const api_roots[] = { "", "/api/v3", "/api/v1", NULL };

static const char *with_repo(const char *path, const char *repo)
{
	const char *place = strstr(path, "O/R");

	return place ? format("%.*s%s%s", (int)(place - path), path, repo, place + strlen("O/R"))
		     : path;
}

/* The first such request that the rule and egress both allow, or NULL. */
static const char *way_through(const struct egress_rule *rule, egress_rules egress,
			       const char *repo)
{
	for (size_t i = 0; i < ARRAY_LEN(ways_to_move_refs); i++) {
		for (const char *const *root = api_roots; *root; root++) {
			const char *method = ways_to_move_refs[i].name;
			const char *path =
				format("%s%s", *root, with_repo(ways_to_move_refs[i].value, repo));

			if (!egress_rule_judge(rule, method, path) &&
			    !egress_judge_request(egress, rule->hosts.v[0], held_rule_port(rule),
						  method, path))
				return format("%s %s%s", method, rule->hosts.v[0], path);
		}
	}
	return NULL;
}

/* One for each pattern of a git rule's, and for each repository that a path names. */
static strings example_repos(struct held_scope scope)
{
	strings examples = { 0 };

	EACH(rule, scope.rules) {
		EACH(pattern, rule->repos) {
			char *example = format("%s%s", *pattern, strchr(*pattern, '/') ? "" : "/x");

			for (char *star = example; (star = strchr(star, '*'));)
				*star = 'x';
			strings_add_once(memory, &examples, example);
		}
	}
	EACH(rule, scope.rules) {
		EACH(path, rule->paths) {
			char *rest =
				examples.n && strstr(*path, "/repos/")
					? format("%s", strstr(*path, "/repos/") + strlen("/repos/"))
					: NULL;
			const char *owner = strsep(&rest, "/"), *name = strsep(&rest, "/");

			if (name)
				strings_add_once(memory, &examples, format("%s/%s", owner, name));
		}
	}
	return examples;
}

static void warn_of_other_ways(const struct profile *profile, egress_rules egress,
			       const struct held *held, struct held_scope scope, strings *warnings)
{
	const strings repos = example_repos(scope);

	EACH(rule, scope.rules) {
		const char *way = NULL;

		EACH(repo, repos)
			way = way || rule->repos.n ? way : way_through(rule, egress, *repo);
		if (way)
			WARN("%s has git rules, but another of its rules allows %s, which can move "
			     "refs "
			     "that those do not; narrow its methods and paths",
			     held->name, way);
	}
}

static void warn_of_hosts(const struct profile *profile, egress_rules egress,
			  const struct held *held, struct held_scope scope, strings *warnings)
{
	strings open = { 0 };

	EACH(rule, scope.rules) {
		EACH(host, rule->hosts) {
			if (!held_scope_restricts(scope, *host, held_rule_port(rule)) &&
			    !egress_needs_requests(egress, *host, held_rule_port(rule)))
				strings_add_once(memory, &open, *host);
			if (scope.aws.n && (text_after(*host, "sts.") || text_after(*host, "iam.")))
				WARN("%s can ask %s for new keys, which enter the sandbox; take "
				     "that host out, "
				     "or deny the key that in IAM",
				     held->name, *host);
		}
	}
	if (open.n)
		WARN("%s has no rule on methods or paths for %s, so a sandbox can do there all "
		     "that the credential can; list what it needs under 'rules'",
		     held->name, strings_join(memory, open, ", "));
}

static void warn_of_slips(const struct profile *profile, const struct egress_rule *rule,
			  strings *warnings)
{
	EACH(repo, rule->repos) {
		if (text_after(*repo, format("%s/", rule->hosts.v[0])))
			WARN("%s in repos matches no repository; leave the host out", *repo);
		if (!strpbrk(*repo, "/*") && streq(rule->hosts.v[0], "github.com"))
			WARN("%s in repos matches no repository; for all of that owner's, write "
			     "%s/*",
			     *repo, *repo);
	}
	EACH(ref, rule->push)
		if (text_after(*ref, "refs/head/") || text_after(*ref, "refs/tag/"))
			WARN("%s in push is no branch or tag; those are under refs/heads/ and "
			     "refs/tags/",
			     *ref);
}

void held_warn(const struct profile *profile, egress_rules egress, const struct held *held,
	       strings *warnings)
{
	const struct held_scope scope = held_scope_read(memory, held->scope);

	if (!streq(held->name, held->owner))
		return;
	warn_of_hosts(profile, egress, held, scope, warnings);
	warn_of_other_ways(profile, egress, held, scope, warnings);
	EACH(rule, scope.rules)
		warn_of_slips(profile, rule, warnings);
	if (!*held->source)
		return;

	const char *complaint = held->is_minted ? secret_command_fault(held->source)
						: secret_file_fault(held->source) ?: secret_file_doubt(held->source);

	if (complaint)
		WARN("%s", complaint);
}
