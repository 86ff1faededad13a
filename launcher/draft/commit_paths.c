/* What a draft's commits change. A commit can hold what no file of the draft shows. */
#include "launcher/base/index.h"
#include "launcher/draft/commits.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/git.h"
#include "launcher/draft/risks.h"
#include "launcher/draft/wiring.h"

#include <stdlib.h>

/* A path as the newest commit has it. */
struct committed {
	uint32_t mode; /* 0 if it has none */
	const char *id;
};

/* Each entry is "MODE TYPE ID", a tab and a path. */
static void find_in_tree(const char *repository, const char *commit, struct index *paths)
{
	const strings entries =
		git_split(git_run(repository, WORDS("ls-tree", "-r", "-z", "--full-tree", commit),
				  (struct bytes){ 0 })
				  .output,
			  0);

	EACH(entry, entries) {
		char *path = (char *)*entry;
		const char *facts = strsep(&path, "\t"), *id = strrchr(facts, ' ');
		struct committed *found = path && id ? index_find(paths, path) : NULL;

		if (found)
			*found = (struct committed){ (uint32_t)strtoul(facts, NULL, 8), id + 1 };
	}
}

static bool has_content(const struct committed *committed)
{
	return S_ISREG(committed->mode) || S_ISLNK(committed->mode);
}

/* One after the other, each as "SIZE", a newline, its bytes and another newline. */
static struct bytes contents_of(const char *repository, index_entries entries)
{
	strings ids = { 0 };

	EACH(entry, entries)
		if (has_content(*entry))
			strings_add(memory, &ids, ((const struct committed *)*entry)->id);

	const char *question = strings_join(memory, ids, "\n");

	return git_run(repository, WORDS("cat-file", "--batch=%(objectsize)"),
		       (struct bytes){ question, (uint32_t)strlen(question) })
		.output;
}

static bool is_as_the_file(int files, const char *path, const struct committed *committed,
			   struct bytes *contents)
{
	struct version file = folder_look(files, path), blob = { 0 };

	if (!has_content(committed))
		return !file.mode && !committed->mode;

	char *start;
	const size_t size = strtoul(contents->data, &start, 10);
	const size_t length = (size_t)(start - contents->data) + size + 2;

	if (*start != '\n' || size > contents->size || length > contents->size) {
		*contents = (struct bytes){ "" };
		return false;
	}
	version_hash(&blob, start + 1, size);
	*contents = (struct bytes){ contents->data + length, contents->size - (uint32_t)length };
	return S_ISLNK(file.mode) == S_ISLNK(committed->mode) && file.mode && file.size == size &&
	       (S_ISLNK(file.mode) || !((file.mode ^ committed->mode) & S_IXUSR)) &&
	       folder_hash(files, path, &file) &&
	       memcmp(file.hash, blob.hash, sizeof blob.hash) == 0;
}

void tip_examine(const struct sides *sides, const char *repository, struct tip *tip)
{
	const strings paths = git_split(commits_ask(repository,
						    WORDS("log", "-z", "--format=", "--name-only",
							  "--root", "-m", "--no-renames"),
						    tip->commit, sides->manifest.commits),
					0);
	struct index changed = { 0 };

	EACH(path, paths)
		index_entry(&changed, *path, sizeof(struct committed));
	find_in_tree(repository, tip->commit, &changed);

	const index_entries entries = index_list(memory, &changed);
	struct bytes contents =
		tip->is_head ? contents_of(repository, entries) : (struct bytes){ "" };

	tip->paths = tip->risky_paths = tip->other_paths = (strings){ 0 };
	EACH(entry, entries) {
		const struct committed *committed = *entry;
		const char *path = arena_string(memory, index_key(committed));
		const bool is_other =
			tip->is_head && !is_as_the_file(sides->files, path, committed, &contents);

		strings_add(memory, &tip->paths, path);
		if (is_other)
			strings_add(memory, &tip->other_paths, path);
		/* Where a link is among the files too, it is judged there. */
		if (risk_of_name(path, committed->mode) <= RISK_STARTS ||
		    wiring_has(sides->wiring, path) || (is_other && S_ISLNK(committed->mode)))
			strings_add(memory, &tip->risky_paths, path);
	}
	index_free(&changed);
}

struct bytes tip_patch(const struct sides *sides, const struct tip *tip)
{
	strings words = program_words(
		WORDS("--literal-pathspecs", "log", "-p", "-m", "--root", "--no-color",
		      "--no-ext-diff", "--no-textconv", "--no-renames", "--full-history",
		      "--format=commit %h %s", "--ignore-missing", "--stdin", "--"),
		NULL);

	EACH(path, tip->other_paths)
		strings_add(memory, &words, *path);
	strings_add(memory, &words, NULL);
	return commits_ask(commits_repository(sides->draft), words.v, tip->commit,
			   sides->manifest.commits);
}
