/*
 * For judge_mounts.c and gangway-config. Patterns are root's. An account's name and home are not,
 * so nothing in them can act as a pattern.
 */
#include "policy/path_pattern.h"

#include "common/path.h"
#include "policy/names.h"

#include <limits.h>
#include <stdio.h>

static bool expand(const char *pattern, const struct caller *caller, char star, char out[PATH_MAX])
{
	char uid[16];
	const struct pair placeholders[] = { { "{home}", caller->home },
					     { "{user}", caller->name },
					     { "{uid}", uid } };
	size_t used = 0;

	snprintf(uid, sizeof uid, "%u", caller->uid);
	while (*pattern) {
		const char single[] = { (char)(*pattern == '*' ? star : *pattern), 0 };
		const char *piece = strchr("{}", *pattern) ? NULL : single, *rest = pattern + 1;

		for (size_t i = 0; !piece && i < ARRAY_LEN(placeholders); i++)
			if ((rest = text_after(pattern, placeholders[i].name)))
				piece = placeholders[i].value;
		/* An account whose home is "/" has none. */
		if (!piece || !*piece ||
		    (piece != single && (streq(piece, "/") || strchr(piece, PATTERN_STAR))) ||
		    used + strlen(piece) >= PATH_MAX)
			return false;
		used = (size_t)(stpcpy(out + used, piece) - out);
		pattern = rest;
	}
	return used && path_is_canonical(out);
}

const char *path_expand(struct arena *arena, const char *pattern, const struct caller *caller)
{
	char expanded[PATH_MAX];

	return expand(pattern, caller, '*', expanded) ? arena_string(arena, expanded) : NULL;
}

enum relation path_relation(const char *path, const char *pattern, const struct caller *caller)
{
	char expanded[PATH_MAX];

	if (!expand(pattern, caller, PATTERN_STAR, expanded))
		return UNRELATED;
	for (pattern = expanded;;) {
		path += *path == '/';
		pattern += *pattern == '/';
		if (!*path || !*pattern)
			return *pattern ? PATH_ABOVE : *path ? PATH_BELOW : PATH_EQUAL;

		size_t path_size = strcspn(path, "/"), pattern_size = strcspn(pattern, "/");

		if (!pattern_match_sized(pattern, pattern_size, path, path_size, PATTERN_STAR))
			return UNRELATED;
		path += path_size;
		pattern += pattern_size;
	}
}

bool path_is_mountable(const char *target)
{
	/* The mount at /etc/hostname shows where the engine's data lies. */
	static const char *const closed[] = { "/proc", "/sys", "/dev", GUEST_DIR, "/etc/hostname" };

	if (!path_is_canonical(target))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(closed); i++)
		if (path_within(target, closed[i]))
			return false;
	/* The engine mounts files in /etc and /var/tmp, and would resolve them through this. */
	return !streq(target, "/") && !streq(target, "/etc") && !streq(target, "/var");
}
