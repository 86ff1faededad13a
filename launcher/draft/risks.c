#include "launcher/draft/risks.h"

#include "common/open_path.h"
#include "common/path.h"
#include "launcher/draft/folder.h"
#include "launcher/guard/names.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>

const char *const risk_names[] = { [RISK_GIT] = "in-git",
				   [RISK_STARTS] = "starts-unasked",
				   [RISK_RUNS] = "can-run",
				   [RISK_NONE] = "none" };

/* HEAD and commondir make a git directory of any folder, and .gitmodules names others. */
static const char *const git_names[] = { "HEAD", "commondir", ".gitmodules", NULL };

/* clang-format off */
static const char *const build_patterns[] = {
	"*.bash", "*.cmake", "*.gradle", "*.gradle.kts", "*.mk", "*.ps1", "*.pth", "*.sh",
	"*.config.[cm][jt]s", "*.config.[jt]s", ".bazelrc", ".envrc", ".gitattributes",
	".gitlab-ci.yml", ".npmrc", ".yarnrc*", "AGENTS.md", "BUILD*", "CLAUDE.md",
	"CMakeLists.txt", "Cargo.toml", "Dockerfile*", "GEMINI.md", "GNUmakefile", "Gemfile",
	"Jenkinsfile", "[Jj]ustfile", "[Mm]akefile*", "Rakefile", "Taskfile.y*ml", "build.rs",
	"*compose*.y*ml", "configure*", "conftest.py", "meson.build", "noxfile.py", "package.json",
	"pom.xml", "pyproject.toml", "requirements*.txt", "setup.cfg", "setup.py",
	"sitecustomize.py", "tox.ini", NULL
};
/* clang-format on */

/* What follows the component .git, in any case; or NULL. */
static const char *in_git_directory(const char *path)
{
	for (const char *at = path; at; at = strchr(at, '/'), at += !!at)
		if (strncasecmp(at, ".git", 4) == 0 && strchr("/", at[4]))
			return at + 4;
	return NULL;
}

bool path_is_compared(const char *path)
{
	static const char *const settings[] = { "config", "config.worktree", "commondir",
						"attributes", NULL };
	const char *rest = in_git_directory(path);

	if (!rest || !*rest)
		return true;
	/* The draft's own commits are brought over. Those of a repository inside it are not. */
	if (text_ends_with(rest, "/logs/HEAD"))
		return !streq(path, ".git/logs/HEAD");
	return !strstr(rest, "/refs/") &&
	       (strstr(rest, "/hooks/") || text_ends_with(rest, SET_ASIDE) ||
		text_index(settings, folder_name(rest)) >= 0);
}

/* A symlink in place of .vscode, say, would make settings of what it leads to. */
static bool is_setting(const char *path, uint32_t mode)
{
	for (const char *at = path; at; at = strchr(at, '/'), at += !!at)
		for (const char *const *setting = settings_paths; *setting; setting++)
			if (path_within(at, *setting) ||
			    (S_ISLNK(mode) && path_within(*setting, at)))
				return true;
	return false;
}

enum risk risk_of_name(const char *path, uint32_t mode)
{
	const char *name = folder_name(path);

	if (in_git_directory(path))
		return RISK_GIT;
	if (is_setting(path, mode) || text_ends_with(name, SET_ASIDE) ||
	    text_index(git_hook_names, name) >= 0 || text_index(hook_manager_files, name) >= 0 ||
	    text_index(git_names, name) >= 0)
		return RISK_STARTS;
	for (const char *const *pattern = build_patterns; *pattern; pattern++)
		if (fnmatch(*pattern, name, 0) == 0)
			return RISK_RUNS;
	return (S_ISREG(mode) && mode & 0111) || strstr(path, ".github/workflows/") ? RISK_RUNS
										    : RISK_NONE;
}

static bool leads_out(int draft, const char *path)
{
	OWNED_FD int reached = open_path(draft, path, 0, RESOLVE_BENEATH);
	const int error = reached < 0 ? errno : 0;
	OWNED_FD int link = folder_open(draft, path, O_PATH | O_NOFOLLOW);
	char target[PATH_MAX] = "";

	/* One that leads nowhere yet can only leave by "..". */
	return error && (error != ENOENT || readlinkat(link, "", target, sizeof target - 1) < 0 ||
			 strstr(target, ".."));
}

enum risk risk_of_file(int draft, int checkout, const char *path, uint32_t mode)
{
	const enum risk risk = risk_of_name(path, mode);
	const char *head = streq(folder_name(path), "config")
				   ? format("%s/HEAD", path_parent(memory, path))
				   : NULL;

	if (risk > RISK_STARTS &&
	    ((S_ISLNK(mode) && leads_out(draft, path)) ||
	     (head && (folder_look(draft, head).mode || folder_look(checkout, head).mode))))
		return RISK_STARTS;
	return risk;
}
