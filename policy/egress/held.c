/* For the worker and the launcher. The request is a sandbox's own. */
#include "policy/egress/held.h"

#include "policy/egress/git.h"
#include "policy/egress/judge.h"
#include "policy/names.h"

#include <ctype.h>

static bool covers_repo(const struct egress_rule *rule, const struct held_request *request)
{
	return held_rule_applies(rule, request->host, request->port) &&
	       git_repo_matches(rule->repos, request->git.repo);
}

enum refusal held_scope_judge_ref(struct held_scope scope, const struct held_request *request,
				  const struct ref_change *change)
{
	enum refusal refusal = REFUSAL_REF;

	EACH(rule, scope.rules) {
		EACH(pattern, rule->push) {
			if (!covers_repo(rule, request) || !pattern_match(*pattern, change->ref))
				continue;
			if (rule->deletes || !ref_change_deletes(change))
				return REFUSAL_NONE;
			refusal = REFUSAL_DELETION;
		}
	}
	return refusal;
}

static enum refusal judge_push(struct held_scope scope, const struct held_request *request)
{
	enum refusal refusal = request->git.is_understood ? REFUSAL_NONE : REFUSAL_PUSH_FORM;

	EACH(change, request->git.refs)
		if (!refusal)
			refusal = held_scope_judge_ref(scope, request, change);
	return refusal;
}

static enum refusal judge_by_git_rule(struct held_scope scope, const struct egress_rule *rule,
				      const struct held_request *request)
{
	const struct git_request *git = &request->git;

	if (git->repo && !streq(git->repo, UNKNOWN_REPO) && !covers_repo(rule, request))
		return REFUSAL_REPO;
	switch (git->action) {
	case GIT_READ:
		return REFUSAL_NONE;
	case GIT_PUSH:
		return judge_push(scope, request);
	case GIT_LFS_BATCH:
		return rule->push.n || git->is_understood ? REFUSAL_NONE : REFUSAL_REF;
	case GIT_LFS_WRITE:
		return rule->push.n ? REFUSAL_NONE : REFUSAL_REF;
	case GIT_NONE:
	case GIT_DOUBTFUL:
	case GIT_DOUBTFUL_PUSH:
		break;
	}
	return REFUSAL_PATH;
}

static const char *folded(struct arena *arena, const char *text)
{
	char *copy = arena_string(arena, text);

	for (char *at = copy; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	return copy;
}

/* Whether the path still fits the pattern once one of these repositories stands in that. */
static bool fits_with_repos(const char *pattern, strings repos, const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *place = strstr(pattern, REPO_IN_PATH);
	struct egress_rule narrowed = { 0 };

	if (!place)
		return !egress_rule_judge(&(struct egress_rule){ .paths = { &pattern, 1 } }, "",
					  path);
	EACH(repo, repos)
		for (const char *const *suffix = (const char *[]){ "", ".git", NULL }; *suffix;
		     suffix++)
			strings_add(&arena, &narrowed.paths,
				    folded(&arena,
					   arena_format(&arena, "%.*s%s%s%s",
							(int)(place - pattern), pattern, *repo,
							*suffix, place + strlen(REPO_IN_PATH))));
	return !egress_rule_judge(&narrowed, "", folded(&arena, path));
}

static enum refusal judge_by_plain_rule(const struct egress_rule *rule, strings repos,
					const struct held_request *request)
{
	const enum refusal refusal = egress_rule_judge(rule, request->method, request->path);

	if (refusal || !repos.n || !rule->paths.n)
		return refusal;
	EACH(pattern, rule->paths)
		if (fits_with_repos(*pattern, repos, request->path))
			return REFUSAL_NONE;
	return REFUSAL_REPO;
}

/* Of the rules that refuse, the one that came nearest explains. */
static int nearness(enum refusal refusal)
{
	return refusal == REFUSAL_HOST	   ? 0
	       : refusal == REFUSAL_METHOD ? 1
	       : refusal == REFUSAL_PATH   ? 2
	       : refusal == REFUSAL_REPO   ? 3
					   : 4;
}

enum refusal held_scope_judge(struct held_scope scope, strings repos,
			      const struct held_request *request)
{
	enum refusal refusal = REFUSAL_HOST;

	if (repos.n && request->git.repo && !git_repo_matches(repos, request->git.repo))
		return REFUSAL_REPO;
	EACH(rule, scope.rules) {
		if (!held_rule_applies(rule, request->host, request->port))
			continue;

		const enum refusal own = rule->repos.n ? judge_by_git_rule(scope, rule, request)
						       : judge_by_plain_rule(rule, repos, request);

		if (!own)
			return REFUSAL_NONE;
		if (nearness(own) > nearness(refusal))
			refusal = own;
	}
	return refusal;
}

bool held_scope_restricts(struct held_scope scope, const char *host, uint32_t port)
{
	EACH(rule, scope.rules)
		if (held_rule_applies(rule, host, port) && !egress_rule_restricts(rule))
			return false;
	return true;
}
