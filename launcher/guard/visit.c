/*
 * Each file is judged before its text is followed, so a setting that the sandbox wrote leads
 * nowhere. gitrepository-layout(5) and githooks(5) describe what git reads.
 */
#include "launcher/guard/visit.h"

#include "common/directory.h"
#include "common/path.h"
#include "launcher/base/launcher.h"
#include "launcher/guard/git_config.h"
#include "launcher/guard/harmless.h"
#include "launcher/guard/names.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"
#include "launcher/guard/tree.h"

#include <errno.h>

/* The kernel's and git's own bounds. */
#define MOST_SYMLINKS 40
#define DEEPEST_INCLUDE 10
#define DEEPEST_FOLDER 32

static void depend_on(const struct visit *visit, const char *path)
{
	if (path_guarded_by(path))
		strings_add(visit->arena, visit->depends_on, path);
}

/*
 * The canonical path that `path` leads to from `directory`, or NULL if there is nothing. Each
 * symlink on the way is judged, and the site depends on the name at which the way ends.
 */
static const char *follow(const struct visit *visit, const char *directory, const char *path)
{
	struct arena *arena = visit->arena;
	char *rest = arena_string(arena, path);
	const char *here = *path == '/' ? "/" : directory;

	for (int links = 0; rest;) {
		const char *name = strsep(&rest, "/");
		struct stat st;

		if (!*name || streq(name, "."))
			continue;

		const char *next =
			streq(name, "..") ? path_parent(arena, here) : path_join(arena, here, name);

		depend_on(visit, next);
		if (lstat(next, &st) < 0) {
			if (errno == EACCES && path_guarded_by(next))
				tree_note_locked(next);
			return NULL;
		}
		if (!S_ISLNK(st.st_mode)) {
			here = next;
			continue;
		}

		const char *target =
			++links > MOST_SYMLINKS ? NULL : files_judge(arena, next, ROLE_PROGRAM);

		/* It may have been set aside, and a file put back in its place. */
		if (lstat(next, &st) < 0 || !target)
			return NULL;
		if (!S_ISLNK(st.st_mode))
			target = name;
		here = *target == '/' ? "/" : here;
		rest = arena_format(arena, "%s/%s", target, rest ? rest : "");
	}
	return here;
}

/* git could not merge or check out a covered file, so those that it may track are only watched. */
static void cover(const struct visit *visit, const char *path)
{
	if (path && visit->to_cover && path_guarded_by(path) &&
	    (strstr(path, ".git/") || text_ends_with(path, "/.git") ||
	     strstr(basename(path), ".local.")))
		strings_add_once(visit->arena, visit->to_cover, path);
}

static const char *judge_file(const struct visit *visit, const char *directory, const char *name,
			      enum file_role role)
{
	const char *path = follow(visit, directory, name);

	return path ? files_judge(visit->arena, path, role) : NULL;
}

/* A program that runs all in a folder would run a set-aside file too, if that were executable. */
static bool is_inert(const char *directory, const char *name)
{
	OWNED_ARENA struct arena scratch = { 0 };
	bool is_sample = text_ends_with(name, ".sample") && streq(basename(directory), "hooks");
	struct stat st;

	return (is_sample || text_ends_with(name, SET_ASIDE)) &&
	       lstat(path_join(&scratch, directory, name), &st) == 0 && S_ISREG(st.st_mode) &&
	       (is_sample || !(st.st_mode & S_IXUSR));
}

/* Empty if it is no directory. */
static strings names_in(const struct visit *visit, const char *directory)
{
	OWNED_FD int fd = path_open(directory);
	strings names = { 0 }, kept = { 0 };
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISDIR(st.st_mode))
		return kept;

	OWNED_FD int opened = path_reopen(fd, !pass.trusts_all && path_guarded_by(directory));

	directory_list(visit->arena, opened, &names);
	depend_on(visit, path_join(visit->arena, directory, "."));
	EACH(name, names)
		if (!is_inert(directory, *name))
			strings_add(visit->arena, &kept, *name);
	return kept;
}

/* A file, or all in a directory. Returns its canonical path. */
static const char *judge_all(const struct visit *visit, const char *directory, const char *name,
			     enum file_role role, int depth)
{
	const char *path = follow(visit, directory, name);

	if (!path || !path_touches_guarded(path) || (depth && path_within(directory, path)))
		return path;
	if (path_guarded_by(path))
		files_judge(visit->arena, path, role);

	const strings names = names_in(visit, path);

	if (names.n && depth == DEEPEST_FOLDER)
		pass.failure = "a folder of hooks or settings is nested too deeply to be guarded; "
			       "remove it";
	else
		EACH(entry, names)
			judge_all(visit, path, *entry, role, depth + 1);
	return path;
}

/*
 * Returns whether it has any hook. `directory` need not lie in a mount: a hook may be a symlink
 * into one.
 */
static bool judge_hooks(const struct visit *visit, const char *from, const char *name)
{
	const char *directory = follow(visit, from, name);
	bool has_hook = false;

	if (!directory)
		return false;

	/*
	 * Hooks call their neighbours, but core.hooksPath may also be a folder of ordinary files.
	 */
	bool is_dedicated = strcasestr(basename(directory), "hook") || strstr(directory, "/.husky");
	bool is_in_git = streq(name, "hooks");
	const strings names = names_in(visit, directory);

	EACH(entry, names) {
		bool is_hook = text_index(git_hook_names, *entry) >= 0;
		const char *path = is_hook || (is_dedicated && path_guarded_by(directory))
					   ? judge_all(visit, directory, *entry, ROLE_HOOK, 1)
					   : NULL;

		has_hook |= is_hook && path && path_exists("", path);
	}
	if (is_in_git)
		cover(visit, directory);
	return has_hook;
}

static const char *in_home(struct arena *arena, const char *path)
{
	return text_after(path, "~/") ? arena_format(arena, "%s%s", launcher_home(), path + 1)
				      : path;
}

/* Adds its settings, and those of every file that it may include. */
static void judge_config(const struct visit *visit, const char *directory, const char *name,
			 int depth, git_settings *all)
{
	struct arena *arena = visit->arena;
	const char *text = depth > DEEPEST_INCLUDE
				   ? NULL
				   : judge_file(visit, directory, name, ROLE_GIT_CONFIG);
	git_settings own = { 0 };

	if (text)
		git_config_read(arena, text, strlen(text), &own);
	EACH(setting, own) {
		*PUSH(arena, *all) = *setting;
		if (!setting->value ||
		    !(streq(setting->key, "include.path") || streq(setting->key, "includeif.path")))
			continue;

		const char *beside =
			follow(visit, "/", path_parent(arena, path_join(arena, directory, name)));

		if (beside)
			judge_config(visit, beside, in_home(arena, setting->value), depth + 1, all);
	}
}

static git_settings judge_global_config(const struct visit *visit)
{
	struct arena *arena = visit->arena;
	const char *base = launcher_variable("XDG_CONFIG_HOME");
	const char *const paths[] = { "/etc/gitconfig", launcher_variable("GIT_CONFIG_SYSTEM"),
				      base ? path_join(arena, base, "git/config")
					   : "~/.config/git/config",
				      "~/.gitconfig", launcher_variable("GIT_CONFIG_GLOBAL") };
	git_settings settings = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		if (paths[i] && access(in_home(arena, paths[i]), F_OK) == 0)
			judge_config(visit, "/", in_home(arena, paths[i]), 0, &settings);
	return settings;
}

/* The scripts that a setting of the owner's names by their paths. */
static void judge_command(const struct visit *visit, const char *top, const char *command)
{
	for (char *rest = arena_string(visit->arena, command), *word;
	     (word = strsep(&rest, " \t\"'!;&|="));) {
		const char *path = strchr(word, '/') || strchr(word, '.')
					   ? follow(visit, top, in_home(visit->arena, word))
					   : NULL;

		if (path && path_guarded_by(path))
			files_judge(visit->arena, path, ROLE_PROGRAM);
	}
}

/* `top` is where git runs programs: the checkout, or the git directory itself. */
static void judge_repository(const struct visit *visit, const char *git_directory, const char *top)
{
	struct arena *arena = visit->arena;
	const char *pointer = git_pointer_path(
		arena, judge_file(visit, git_directory, "commondir", ROLE_COMMON_DIR), "");
	const char *common = pointer ? follow(visit, git_directory, pointer) : git_directory;
	git_settings settings = judge_global_config(visit);

	if (!common)
		return;
	judge_config(visit, common, "config", 0, &settings);
	judge_config(visit, git_directory, "config.worktree", 0, &settings);
	judge_file(visit, git_directory, "rebase-merge/git-rebase-todo", ROLE_REBASE_LIST);
	judge_file(visit, git_directory, "rebase-merge/strategy", ROLE_STRATEGY);
	judge_file(visit, git_directory, "sequencer/opts", ROLE_STRATEGY);

	bool has_hook = judge_hooks(visit, common, "hooks");

	EACH(setting, settings) {
		if (!setting->value || git_setting_is_harmless(setting))
			continue;
		if (git_setting_is_command(setting))
			judge_command(visit, top, setting->value);
		if (streq(setting->key, "core.worktree"))
			follow(visit, git_directory, setting->value);
		if (!streq(setting->key, "core.hookspath"))
			continue;
		has_hook |= judge_hooks(
			visit, top, arena_format(arena, "%s/.", in_home(arena, setting->value)));
		/* husky's hooks run those of the same names in the folder above. */
		if (strstr(setting->value, ".husky/_"))
			judge_hooks(visit, top, arena_format(arena, "%s/..", setting->value));
	}
	for (const char *const *name = hook_manager_files; *name; name++)
		judge_all(visit, top, *name, has_hook ? ROLE_PROGRAM : ROLE_DORMANT, 0);
}

bool path_is_git_directory(const char *path)
{
	bool has_head = path_exists(path, "HEAD");

	if (has_head && path_exists(path, "commondir"))
		return true;
	return (has_head || path_exists(path, "worktrees")) && path_exists(path, "objects") &&
	       path_exists(path, "refs");
}

static void judge_checkout(const struct visit *visit, const char *top)
{
	const char *path = follow(visit, top, ".git");
	const char *pointer =
		path ? git_pointer_path(visit->arena,
					files_judge(visit->arena, path, ROLE_GIT_POINTER),
					"gitdir: ")
		     : NULL;

	if (pointer) {
		cover(visit, path);
		path = follow(visit, top, pointer);
	}
	if (path)
		judge_repository(visit, path, top);
}

/* Nobody opens a workspace or a downloaded package in an editor. */
static bool is_never_opened(struct arena *arena, const char *directory)
{
	static const char *const packages[] = { "/node_modules/", "/site-packages/", "/vendor/",
						"/registry/src/", "/pkg/mod/" };
	const struct mount *mount = path_guarded_by(directory);

	for (size_t i = 0; mount && i < ARRAY_LEN(packages); i++)
		if (strstr(arena_format(arena, "/%s", path_within(directory, mount->source)),
			   packages[i]))
			return true;
	return mount && mount->kind == MOUNT_WORKSPACE;
}

/* A part of a checkout, or the top of a mount other than the sandbox's home. */
static bool is_a_project(struct arena *arena, const char *directory)
{
	const struct mount *mount = path_guarded_by(directory);

	if (!mount || (streq(directory, mount->source) && !streq(mount->target, guard_home)))
		return true;
	for (; !streq(directory, "/"); directory = path_parent(arena, directory))
		if (path_exists(directory, ".git"))
			return true;
	return false;
}

static void judge_settings(const struct visit *visit, const char *directory, enum file_role role)
{
	const char *absent = "";

	for (const char *const *name = settings_paths; *name; name++) {
		const char *first = arena_copy(visit->arena, *name, strcspn(*name, "/"));

		if (streq(first, absent) ||
		    !path_touches_guarded(path_join(visit->arena, directory, first)))
			continue;
		if (path_exists(directory, first))
			cover(visit, judge_all(visit, directory, *name, role, 0));
		else
			absent = first;
	}
}

void visit_site(const struct visit *visit, const char *directory)
{
	judge_checkout(visit, directory);
	/* A checkout's own is judged with it, but git also runs hooks from there, in a push. */
	if (path_is_git_directory(directory))
		judge_repository(visit, directory, directory);
	if (!is_never_opened(visit->arena, directory))
		judge_settings(visit, directory,
			       is_a_project(visit->arena, directory) ? ROLE_PROGRAM : ROLE_DORMANT);
}
