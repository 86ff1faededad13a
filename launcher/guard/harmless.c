#include "launcher/guard/harmless.h"

#include "common/path.h"
#include "launcher/guard/git_config.h"
#include "launcher/guard/paths.h"
#include "transfer/layer.h"

#include <errno.h>
#include <limits.h>
#include <regex.h>
#include <stdlib.h>

/* As every release of git-lfs writes them. The message has nothing that a shell expands. */
#define LFS_HOOK                                                                                   \
	"^#!/bin/sh\n"                                                                             \
	"command -v git-lfs >/dev/null 2>&1 \\|\\| \\{ (echo|printf) >&2( "                        \
	"\"([^\"$`\\]|\\\\n)*\")+; exit 2; \\}\n"                                                  \
	"git lfs [a-z-]+ \"\\$@\"\n$"

static bool matches(const char *expression, int flags, const char *text)
{
	regex_t compiled;

	if (regcomp(&compiled, expression, REG_EXTENDED | REG_NOSUB | flags) != 0)
		abort();

	bool found = regexec(&compiled, text, 0, NULL, 0) == 0;

	regfree(&compiled);
	return found;
}

const char *git_pointer_path(struct arena *arena, const char *text, const char *prefix)
{
	const char *path = text ? text_after(text, prefix) : NULL;
	size_t length = path ? strlen(path) : 0;

	while (length && strchr("\r\n", path[length - 1]))
		length--;
	return length && length < PATH_MAX ? arena_copy(arena, path, length) : NULL;
}

/* NULL if it has ".." after its start: after a symlink, that leads elsewhere than it seems to. */
static const char *by_its_words(struct arena *arena, const char *directory, const char *path)
{
	const char *rest = path;

	while (text_after(rest, "../"))
		rest += strlen("../");
	if (strstr(rest, "/..") || text_after(rest, ".."))
		return NULL;
	return arena_format(arena, "/%s",
			    layer_clean_path(arena, path_join(arena, directory, path)));
}

/* By its words, and by where it leads now. The guard also judges each symlink on that way. */
static bool leads_into_a_guarded_mount(const char *directory, const char *path)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *whole = by_its_words(&scratch, directory, path);
	char real[PATH_MAX];

	if (!whole || !path_guarded_by(whole))
		return false;
	while (!realpath(whole, real))
		whole = path_parent(&scratch, whole);
	return path_guarded_by(real) != NULL;
}

/*
 * git writes paths of the sandbox's into a worktree or a submodule that it adds. On the host they
 * lead nowhere, and only root, or the given account, could change that.
 */
static bool leads_nowhere(const char *directory, const char *path, uid_t trusted)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *whole = by_its_words(&scratch, directory, path);
	struct stat st;

	if (!whole || lstat(whole, &st) == 0)
		return false;
	while (lstat(whole = path_parent(&scratch, whole), &st) < 0)
		if (errno != ENOENT)
			return false;
	return S_ISDIR(st.st_mode) && (st.st_uid == 0 || st.st_uid == trusted) &&
	       !(st.st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_harmless_setting(const char *path, const struct git_setting *setting)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *directory = path_parent(&scratch, path), *value = setting->value;

	/* A submodule needs it. Any other could have git check files out over the user's own. */
	if (streq(setting->key, "core.worktree"))
		return value && strstr(path, "/modules/") &&
		       !strstr(arena_format(&scratch, "/%s/", value), "/.git/") &&
		       (leads_into_a_guarded_mount(directory, value) ||
			leads_nowhere(directory, value, 0));
	return git_setting_is_harmless(setting);
}

static bool is_harmless_config(const char *path, const char *text, size_t size, const char *before)
{
	OWNED_ARENA struct arena scratch = { 0 };
	git_settings now = { 0 }, earlier = { 0 };

	if (before)
		git_config_read(&scratch, before, strlen(before), &earlier);
	if (!git_config_read(&scratch, text, size, &now))
		return false;
	EACH(setting, now)
		if (!is_harmless_setting(path, setting) && !git_settings_have(earlier, setting))
			return false;
	return true;
}

static bool has_exec_line(const char *text)
{
	return matches("^[[:space:]]*(x|exec)[[:space:]]", REG_NEWLINE, text);
}

static const char *without_exec_lines(struct arena *arena, const char *text)
{
	strings kept = { 0 };

	for (char *rest = arena_string(arena, text), *line; (line = strsep(&rest, "\n"));)
		if (!has_exec_line(line))
			strings_add(arena, &kept, line);
	return strings_join(arena, kept, "\n");
}

const char *harmless_part(struct arena *arena, enum file_role role, const char *path,
			  const char *text, size_t size)
{
	git_settings all = { 0 }, kept = { 0 };

	if (role == ROLE_REBASE_LIST)
		return without_exec_lines(arena, text);
	git_config_read(arena, text, size, &all);
	EACH(setting, all)
		if (is_harmless_setting(path, setting))
			*PUSH(arena, kept) = *setting;
	return git_config_text(arena, kept);
}

bool harmless_text(enum file_role role, const char *path, const char *text, size_t size,
		   const char *before)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *directory = path_parent(&scratch, path), *target;

	if (strlen(text) != size)
		return false;
	switch (role) {
	case ROLE_PROGRAM:
	case ROLE_DORMANT:
		break;
	case ROLE_HOOK:
		return size < KIB && matches(LFS_HOOK, 0, text);
	case ROLE_GIT_CONFIG:
		return is_harmless_config(path, text, size, before);
	case ROLE_GIT_POINTER:
		target = git_pointer_path(&scratch, text, "gitdir: ");
		return target && (leads_into_a_guarded_mount(directory, target) ||
				  leads_nowhere(directory, target, getuid()));
	case ROLE_COMMON_DIR:
		return streq(text, "../..\n") &&
		       streq(basename(path_parent(&scratch, directory)), "worktrees");
	case ROLE_STRATEGY:
		return !strchr(text, '/');
	case ROLE_REBASE_LIST:
		return !has_exec_line(text);
	}
	return false;
}
