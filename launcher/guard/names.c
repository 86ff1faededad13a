/* gangway(1) lists the same, under GUARD. */
#include "launcher/guard/names.h"

#include "common/util.h"

/* clang-format off */
const char *const git_hook_names[] = {
	"applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
	"p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
	"post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
	"pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
	"pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
	"reference-transaction", "sendemail-validate", "update", NULL
};

const char *const hook_manager_files[] = {
	".huskyrc", ".huskyrc.js", ".huskyrc.json", ".lefthook", ".lefthook-local",
	".lefthook-local.yml", ".lefthook.yaml", ".lefthook.yml", ".overcommit.yml",
	".pre-commit-config.yaml", ".pre-commit-config.yml", "lefthook-local.json",
	"lefthook-local.toml", "lefthook-local.yaml", "lefthook-local.yml", "lefthook.json",
	"lefthook.toml", "lefthook.yaml", "lefthook.yml", "prek.toml", NULL
};

const char *const settings_paths[] = {
	".aider.conf.yml",
	".amazonq/mcp.json",
	".claude/agents", ".claude/commands", ".claude/hooks", ".claude/settings.json",
	".claude/settings.local.json", ".claude/skills",
	".clinerules/hooks",
	".codex/config.toml", ".codex/hooks.json",
	".continue/mcpServers",
	".cursor/hooks", ".cursor/hooks.json", ".cursor/mcp.json",
	".devcontainer.json", ".devcontainer/devcontainer.json",
	".exrc",
	".gemini/.env", ".gemini/commands", ".gemini/hooks", ".gemini/settings.json",
	".github/hooks",
	".helix/languages.toml",
	".hg/hgrc",
	".idea/startup.xml", ".idea/watcherTasks.xml", ".idea/workspace.xml",
	".kiro/hooks", ".kiro/settings/mcp.json",
	".mcp.json",
	".nvim.lua",
	".opencode/opencode.json", ".opencode/plugin", ".opencode/plugins", ".opencode/tool",
	".opencode/tools",
	".roo/mcp.json",
	".vscode/launch.json", ".vscode/mcp.json", ".vscode/settings.json", ".vscode/tasks.json",
	".windsurf/hooks.json",
	".zed/settings.json", ".zed/tasks.json",
	"opencode.json", "opencode.jsonc",
	NULL
};
/* clang-format on */

bool name_marks_git_directory(const char *name)
{
	static const char *const names[] = { "HEAD", "commondir", "objects",
					     "refs", "worktrees", NULL };

	return strchr("Hcorw", *name) && text_index(names, name) >= 0;
}

bool name_marks_site(const char *name)
{
	if (name_marks_git_directory(name) || streq(name, ".git"))
		return true;
	/* This runs for each of a checkout's files, and few start so. */
	if (*name != '.' && !text_after(name, "opencode"))
		return false;
	for (const char *const *path = settings_paths; *path; path++) {
		const char *rest = text_after(*path, name);

		if (rest && (!*rest || *rest == '/'))
			return true;
	}
	return false;
}
