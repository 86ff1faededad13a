#include "transfer/ignore.h"

#include "transfer/glob.h"
#include "transfer/layer.h"

bool ignore_add(struct arena *arena, ignore_rules *rules, const char *text)
{
	const bool is_exception = *text == '!';
	const char *written = is_exception ? text + 1 + strspn(text + 1, " \t") : text;
	const char *pattern = layer_clean_path(arena, written);

	if (*pattern)
		*PUSH(arena, *rules) = (struct ignore_rule){ pattern, is_exception };
	return glob_is_valid(pattern) && (*written || !is_exception);
}

/* The last rule decides that matches the path, or a directory above it. */
enum verdict ignore_judge(ignore_rules rules, const char *path)
{
	if (!rules.n || !*path)
		return KEPT;

	OWNED_ARENA struct arena arena = { 0 };
	const char *text = arena_format(&arena, "%s/", path);
	const size_t size = strlen(text);
	bool *ends = arena_alloc(&arena, size + 1);
	enum verdict verdict = KEPT;

	EACH(rule, rules) {
		if (verdict == (rule->is_exception ? KEPT : LEFT_OUT))
			continue;

		const bool could_match_below = glob_try(rule->pattern, GLOB_PATH, text, size, ends);
		bool matches = false;

		for (const char *slash = text; !matches && (slash = strchr(slash + 1, '/'));)
			matches = ends[slash - text];
		if (matches)
			verdict = rule->is_exception ? KEPT : LEFT_OUT;
		else if (rule->is_exception && could_match_below)
			verdict = LEFT_OUT_BUT_SEARCHED;
	}
	return verdict;
}
