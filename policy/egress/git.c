/* For the worker and gangway-config. A target and a ref are a sandbox's own text. */
#include "policy/egress/git.h"

#include "model/spec.h"
#include "policy/egress/judge.h"

#include <fnmatch.h>
#include <strings.h>

#define LONGEST_PATH (2 * MAX_REPO_LENGTH)

/* What follows the repository. A * is one segment. The first row that fits decides. */
static const struct route_of_git {
	const char *method, *ending;
	enum git_action action;
	bool takes_query;
} known[] = {
	{ "POST", "/git-receive-pack", GIT_PUSH },
	{ "POST", "/git-upload-pack", GIT_READ },
	{ "GET", "/info/refs", GIT_READ, true },
	{ "POST", "/info/lfs/objects/batch", GIT_LFS_BATCH },
	{ "GET", "/info/lfs/locks", GIT_READ, true },
	{ "POST", "/info/lfs/locks/verify", GIT_READ },
	{ "POST", "/info/lfs/locks", GIT_LFS_WRITE },
	{ "POST", "/info/lfs/locks/*/unlock", GIT_LFS_WRITE },
	/* Where Gitea and GitLab keep the files themselves. */
	{ "GET", "/info/lfs/objects/*", GIT_READ },
	{ "PUT", "/info/lfs/objects/*", GIT_LFS_WRITE },
	{ "PUT", "/info/lfs/objects/*/*", GIT_LFS_WRITE },
	{ "POST", "/info/lfs/verify", GIT_LFS_WRITE },
	{ "GET", "/gitlab-lfs/objects/*", GIT_READ },
	{ "PUT", "/gitlab-lfs/objects/*/*", GIT_LFS_WRITE },
};

static char *find_ending(char *path, const char *ending)
{
	for (char *at = path; (at = strchr(at + 1, '/'));)
		if (fnmatch(ending, at, FNM_PATHNAME) == 0)
			return at;
	return NULL;
}

/* A forge's API and GitLab's pages end in a file's path, which may be made to look like git's. */
static bool is_a_repo(const char *name)
{
	const char *deeper = strchr(name, '/') ? strchr(strchr(name, '/') + 1, '/') : NULL;

	return name_fits_repo(name) && !strstr(name, "/-/") &&
	       !(deeper &&
		 (strncasecmp(name, "api/", 4) == 0 || strncasecmp(name, "rest/", 5) == 0));
}

static struct git_request read_exactly(char *path, const char *method, bool has_query)
{
	const size_t suffix = strlen(".git");
	char *end;

	for (const struct route_of_git *row = known; row < known + ARRAY_LEN(known); row++) {
		if (!streq(method, row->method) || (has_query && !row->takes_query) ||
		    !(end = find_ending(path, row->ending)) || !name_fits_repo(end + 1))
			continue;
		*end = 0;
		if (strlen(path) > suffix && strcasecmp(end - suffix, ".git") == 0)
			*(end - suffix) = 0;
		if (is_a_repo(path + 1))
			return (struct git_request){ row->action, path + 1 };
		break;
	}
	return (struct git_request){ GIT_NONE };
}

struct git_request git_request_of(struct arena *arena, const char *method, const char *target)
{
	const size_t length = strcspn(target, "?");
	char *path = arena_copy(arena, target, length);
	const struct git_request exact = *path == '/' && length <= LONGEST_PATH
						 ? read_exactly(path, method, target[length] != 0)
						 : (struct git_request){ GIT_NONE };

	if (exact.action != GIT_NONE)
		return exact;
	egress_path_decode(path = arena_copy(arena, target, length));
	if (strcasestr(path, "git-receive-pack"))
		return (struct git_request){ GIT_DOUBTFUL_PUSH, UNKNOWN_REPO };
	if (strcasestr(path, "git-upload-pack") || strcasestr(path, "/info/refs") ||
	    strcasestr(path, "/info/lfs"))
		return (struct git_request){ GIT_DOUBTFUL, UNKNOWN_REPO };
	return exact;
}

bool git_repo_matches(strings patterns, const char *repo)
{
	EACH(pattern, patterns)
		if (fnmatch(streq(*pattern, "*") && strchr(repo, '/') ? "*/*" : *pattern, repo,
			    FNM_PATHNAME | FNM_CASEFOLD |
				    (text_ends_with(*pattern, "**") ? FNM_LEADING_DIR : 0)) == 0)
			return true;
	return false;
}

/* These are the rules of git-check-ref-format(1) that keep a name from meaning another. */
bool git_ref_valid(const char *ref)
{
	for (const uint8_t *at = (const uint8_t *)ref; *at; at++)
		if (*at <= ' ' || *at == 0x7f || strchr("~^:?*[\\", *at))
			return false;
	return text_after(ref, "refs/") && strlen(ref) <= MAX_REF_LENGTH && !strstr(ref, "..") &&
	       !strstr(ref, "//") && !strstr(ref, "/.") && !strstr(ref, "@{") &&
	       !text_ends_with(ref, "/");
}
