/* git-config(1) has the grammar, under "Syntax". A sandbox may have written the text. */
#include "launcher/guard/git_config.h"

#include "policy/names.h"

#include <ctype.h>

#define NAME_BYTES LETTERS DIGITS "-"
#define SPACES " \t\r"

/* Patterns of keys. git gains settings with each release, so all that is not listed is refused. */
static const char *const harmless_keys[] = { "advice.*",
					     "author.email",
					     "author.name",
					     "branch.autosetupmerge",
					     "branch.description",
					     "branch.*merge-base",
					     "branch.merge",
					     "branch.rebase",
					     "color.*",
					     "commit.gpgsign",
					     "committer.email",
					     "committer.name",
					     "core.abbrev",
					     "core.autocrlf",
					     "core.bare",
					     "core.commitgraph",
					     "core.compression",
					     "core.eol",
					     "core.filemode",
					     "core.ignorecase",
					     "core.logallrefupdates",
					     "core.longpaths",
					     "core.precomposeunicode",
					     "core.quotepath",
					     "core.repositoryformatversion",
					     "core.safecrlf",
					     "core.sharedrepository",
					     "core.sparsecheckout*",
					     "core.symlinks",
					     "core.untrackedcache",
					     "core.whitespace",
					     "diff.renames",
					     "extensions.objectformat",
					     "extensions.refstorage",
					     "extensions.relativeworktrees",
					     "extensions.worktreeconfig",
					     "fetch.prune",
					     "filter.required",
					     "gc.auto",
					     "http.postbuffer",
					     "http.version",
					     "index.sparse",
					     "init.defaultbranch",
					     "lfs.access",
					     "lfs.locksverify",
					     "lfs.repositoryformatversion",
					     "maintenance.auto",
					     "merge.conflictstyle",
					     "merge.ff",
					     "pull.ff",
					     "pull.rebase",
					     "push.autosetupremote",
					     "push.default",
					     "rebase.autosquash",
					     "rebase.autostash",
					     "receive.deny*",
					     "remote.fetch",
					     "remote.gh-resolved",
					     "remote.mirror",
					     "remote.partialclonefilter",
					     "remote.promisor",
					     "remote.prune",
					     "remote.push",
					     "remote.tagopt",
					     "rerere.enabled",
					     "safe.directory",
					     "submodule.active",
					     "submodule.branch",
					     "submodule.recurse",
					     "tag.gpgsign",
					     "user.email",
					     "user.name",
					     "user.signingkey",
					     NULL };

/* Their values are URLs, or remotes, for which git also takes a URL. */
static const char *const url_keys[] = {
	"remote.url",	 "remote.pushurl",    "remote.pushdefault",	 "submodule.url",
	"branch.remote", "branch.pushremote", "extensions.partialclone", NULL
};

static const struct pair harmless_values[] = {
	{ "core.fsmonitor", "false" },
	{ "core.hookspath", "/dev/null" },
	{ "core.pager", "cat" },
	{ "core.editor", "true" },
	{ "submodule.update", "checkout" },
	{ "submodule.update", "merge" },
	{ "submodule.update", "none" },
	{ "submodule.update", "rebase" },
	{ "filter.clean", "git-lfs clean -- %f" },
	{ "filter.smudge", "git-lfs smudge -- %f" },
	{ "filter.process", "git-lfs filter-process" },
};

static const char *const command_keys[] = { "core.fsmonitor",
					    "core.sshcommand",
					    "core.pager",
					    "core.editor",
					    "core.askpass",
					    "credential.helper",
					    "diff.command",
					    "diff.external",
					    "diff.textconv",
					    "filter.*",
					    "gpg.program",
					    "hook.command",
					    "interactive.difffilter",
					    "merge.driver",
					    "pager.*",
					    "sequence.editor",
					    NULL };

static bool is_among(const char *key, const char *const *patterns)
{
	while (*patterns && !pattern_match(*patterns, key))
		patterns++;
	return *patterns != NULL;
}

/* Any other scheme, and NAME::ADDRESS, make git run a helper of that name. */
static bool is_plain_url(const char *url)
{
	static const char *const schemes[] = { "https://*", "http://*", "ssh://*",
					       "git://*",   "file://*", NULL };

	return *url != '-' && !strstr(url, "::") && (!strstr(url, "://") || is_among(url, schemes));
}

bool git_setting_is_harmless(const struct git_setting *setting)
{
	const char *value = setting->value ? setting->value : "";

	for (size_t i = 0; i < ARRAY_LEN(harmless_values); i++)
		if (streq(setting->key, harmless_values[i].name) &&
		    streq(value, harmless_values[i].value))
			return true;
	/* The name of a remote is taken for a URL where it has none. */
	if (text_after(setting->key, "remote.") && setting->subsection &&
	    !is_plain_url(setting->subsection))
		return false;
	return is_among(setting->key, url_keys) ? is_plain_url(value)
						: is_among(setting->key, harmless_keys);
}

bool git_setting_is_command(const struct git_setting *setting)
{
	return setting->value && is_among(setting->key, command_keys);
}

static bool same(const char *a, const char *b)
{
	return a && b ? streq(a, b) : a == b;
}

bool git_settings_have(git_settings settings, const struct git_setting *setting)
{
	EACH(other, settings)
		if (streq(other->key, setting->key) &&
		    same(other->subsection, setting->subsection) &&
		    same(other->value, setting->value))
			return true;
	return false;
}

static const char *take_name(struct arena *arena, const char **at, const char *bytes)
{
	char *name = arena_copy(arena, *at, strspn(*at, bytes));

	for (char *letter = name; *letter; letter++)
		*letter = (char)tolower(*letter);
	*at += strlen(name);
	return name;
}

/* After the "[". Leaves the section's name as `key`. */
static bool read_section(struct arena *arena, const char **at, struct git_setting *section)
{
	char *rest = (char *)take_name(arena, at, NAME_BYTES ".");
	const char *name = strsep(&rest, ".");

	*section = (struct git_setting){ name, rest };
	if (**at == ']' || !*name || rest)
		return *name && *(*at)++ == ']';

	const char *next = *at + strspn(*at, SPACES);
	char *out = arena_alloc(arena, strcspn(next, "\n"));

	if (next == *at || *next++ != '"')
		return false;
	for (section->subsection = out; *next != '"'; *out++ = *next++) {
		next += *next == '\\';
		if (!*next || *next == '\n')
			return false;
	}
	*at = next + 2;
	return next[1] == ']';
}

/* After the "=". `out` has room for the rest of the text. Returns the value's length, or -1. */
static ssize_t read_value(const char **position, char *out)
{
	static const char escapes[] = "tbn\\\"", meanings[] = "\t\b\n\\\"";
	const char *at = *position;
	size_t length = 0, kept = 0;
	bool quoted = false;

	for (; *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
		if (!quoted && strchr(SPACES, *at)) {
			out[length] = *at;
			length += length > 0;
			continue;
		}
		if (*at == '"') {
			quoted = !quoted;
		} else if (*at != '\\') {
			out[length++] = *at;
		} else if (*++at != '\n') {
			if (!*at || !strchr(escapes, *at))
				return -1;
			out[length++] = meanings[strchr(escapes, *at) - escapes];
		}
		kept = length;
	}
	*position = at;
	return quoted ? -1 : (ssize_t)kept;
}

static bool read_setting(struct arena *arena, const char **at, char *buffer,
			 const struct git_setting *section, git_settings *settings)
{
	const char *name = take_name(arena, at, NAME_BYTES), *value = NULL;

	*at += strspn(*at, " \t");
	if (**at == '=') {
		++*at;

		ssize_t length = read_value(at, buffer);

		if (length < 0)
			return false;
		value = arena_copy(arena, buffer, (size_t)length);
	} else if (**at && **at != '\n') {
		return false;
	}
	*PUSH(arena, *settings) =
		(struct git_setting){ arena_format(arena, "%s.%s", section->key, name),
				      section->subsection, value };
	return true;
}

bool git_config_read(struct arena *arena, const char *text, size_t size, git_settings *settings)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char *lines = arena_alloc(&scratch, size), *buffer = arena_alloc(&scratch, size),
	     *out = lines;
	struct git_setting section = { "" };
	bool ok = true;

	for (const char *at = text; *at; at++)
		if (*at != '\r' || at[1] != '\n')
			*out++ = *at;
	for (const char *at = text_after(lines, "\xef\xbb\xbf") ? lines + 3 : lines;
	     ok && *(at += strspn(at, SPACES "\n"));) {
		if (strchr("#;", *at)) {
			at += strcspn(at, "\n");
		} else if (*at == '[') {
			at++;
			ok = read_section(arena, &at, &section);
		} else {
			ok = *section.key && strchr(LETTERS, *at) &&
			     read_setting(arena, &at, buffer, &section, settings);
		}
	}
	return ok && strlen(text) == size;
}

static const char *quoted(struct arena *arena, const char *text)
{
	char *copy = arena_alloc(arena, 2 * strlen(text) + 2), *out = copy;

	for (*out++ = '"'; *text; text++) {
		if (strchr("\"\\\n", *text))
			*out++ = '\\';
		*out++ = (char)(*text == '\n' ? 'n' : *text);
	}
	*out = '"';
	return copy;
}

const char *git_config_text(struct arena *arena, git_settings settings)
{
	strings lines = { 0 };
	const char *last_head = "";

	EACH(setting, settings) {
		int section_length = (int)strcspn(setting->key, ".");
		const char *head =
			arena_format(arena, "[%.*s%s%s]\n", section_length, setting->key,
				     setting->subsection ? " " : "",
				     setting->subsection ? quoted(arena, setting->subsection) : "");

		strings_add(arena, &lines,
			    arena_format(arena, "%s\t%s%s%s\n", streq(head, last_head) ? "" : head,
					 setting->key + section_length + 1,
					 setting->value ? " = " : "",
					 setting->value ? quoted(arena, setting->value) : ""));
		last_head = head;
	}
	return strings_join(arena, lines, "");
}
