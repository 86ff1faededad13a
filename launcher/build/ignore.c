#include "launcher/build/ignore.h"

#include "launcher/build/dockerfile.h"

#include <fnmatch.h>

#define ANY_DEPTH "**"

static strings parts_of(struct arena *arena, const char *path)
{
	strings parts = { 0 };

	for (char *rest = arena_string(arena, path); rest;)
		strings_add(arena, &parts, strsep(&rest, "/"));
	return parts;
}

/* A last "**" is what lies in a directory, and not the directory. "**.log" is at any depth too. */
static strings parts_of_pattern(const char *pattern)
{
	const strings written = parts_of(memory, pattern);
	strings parts = { 0 };

	EACH(part, written) {
		bool is_last = part == written.v + written.n - 1;

		if (text_after(*part, ANY_DEPTH))
			strings_add(memory, &parts, ANY_DEPTH);
		if (is_last || !streq(*part, ANY_DEPTH))
			strings_add(memory, &parts, streq(*part, ANY_DEPTH) ? "*" : *part);
	}
	return parts;
}

ignore_rules ignore_parse(const char *name, const char *text, size_t size)
{
	const strings lines = dockerfile_lines(name, text, size);
	ignore_rules rules = { 0 };

	EACH(line, lines) {
		const char *pattern = launcher_trim(*line);
		bool is_exception = *pattern == '!';

		pattern = layer_clean_path(memory, launcher_trim(pattern + is_exception));
		if (**line != '#' && *pattern)
			*PUSH(memory, rules) =
				(struct ignore_rule){ parts_of_pattern(pattern), is_exception };
	}
	return rules;
}

/*
 * Whether it names the path or a directory above that. Otherwise, whether it could name one below.
 */
static bool matches(strings pattern, strings path, bool *could_match_below)
{
	size_t p = 0, t = 0, after_any = 0, swallowed_to = 0;

	while (p < pattern.n) {
		if (streq(pattern.v[p], ANY_DEPTH)) {
			after_any = ++p;
			swallowed_to = t;
		} else if (t < path.n && fnmatch(pattern.v[p], path.v[t], 0) == 0) {
			p++;
			t++;
		} else if (after_any && swallowed_to < path.n) {
			p = after_any;
			t = ++swallowed_to;
		} else {
			*could_match_below = after_any || t == path.n;
			return false;
		}
	}
	return true;
}

/* The last rule that matches decides. */
enum verdict ignore_judge(ignore_rules rules, const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };
	const strings parts = parts_of(&arena, path);
	enum verdict verdict = KEPT;

	EACH(rule, rules) {
		bool could_match_below = false;

		if (matches(rule->parts, parts, &could_match_below))
			verdict = rule->is_exception ? KEPT : LEFT_OUT;
		else if (rule->is_exception && could_match_below && verdict == LEFT_OUT)
			verdict = LEFT_OUT_BUT_SEARCHED;
	}
	return verdict;
}
