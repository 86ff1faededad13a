#include "launcher/draft/git.h"

#include <stdlib.h>

const char *git_index;

struct program_result git_run(const char *directory, const char *const *words, struct bytes input)
{
	/* As a hook that calls us would have them, naming another repository. */
	for (const char *const *name =
		     WORDS("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
			   "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE");
	     *name; name++)
		unsetenv(*name);
	if (git_index)
		setenv("GIT_INDEX_FILE", git_index, true);
	return program_run(
		program_words(WORDS("git", "-C", directory, "--no-replace-objects", "-c",
				    "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c",
				    "gc.auto=0", "-c", "maintenance.auto=false", "-c",
				    "log.showSignature=false", "-c", "safe.bareRepository=all"),
			      words),
		input);
}

char *git_try(const char *directory, const char *const *words)
{
	const struct program_result result = git_run(directory, words, (struct bytes){ 0 });

	return result.status ? NULL : launcher_trim(result.output.data);
}

char *git_do(const char *directory, const char *const *words)
{
	const struct program_result result = git_run(directory, words, (struct bytes){ 0 });

	if (result.status)
		die(ERROR_DRAFT_FAILED,
		    "git failed on the draft's commits: %.500s; mend that, and try again",
		    result.errors);
	return launcher_trim(result.output.data);
}

strings git_split(struct bytes output, char divider)
{
	strings fields = { 0 };

	for (const char *at = output.data, *end = at + output.size; at < end;) {
		const char *next = memchr(at, divider, (size_t)(end - at)) ?: end;

		if (next > at)
			strings_add(memory, &fields, arena_copy(memory, at, (size_t)(next - at)));
		at = next + 1;
	}
	return fields;
}

strings git_lines(const char *text)
{
	return git_split((struct bytes){ text, (uint32_t)strlen(text) }, '\n');
}
