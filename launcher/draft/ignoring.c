#include "launcher/draft/ignoring.h"

#include "launcher/base/index.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/git.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"

#include <errno.h>
#include <fcntl.h>

/* Rules that take this take everything, as those of a repository around the folder may. */
#define ANY_NAME "a-name-that-no-rule-has"

static void ask_about(struct wire *question, const char *path)
{
	wire_append(question, format("./%s", path), strlen(path) + sizeof "./");
}

/* Git would end at such a path. */
static bool lies_beyond_a_link(int checkout, const char *path)
{
	OWNED_FD int parent =
		folder_open(checkout, path_parent(memory, path), O_PATH | O_DIRECTORY);

	return parent < 0 && errno == ELOOP;
}

static void take_out(struct index *ignored, strings paths)
{
	EACH(path, paths)
		if (index_find(ignored, *path))
			index_remove(ignored, index_find(ignored, *path));
}

void ignoring_mark(const struct sides *sides, draft_changes changes, strings committed)
{
	const char *origin = sides->draft->origin;
	struct wire question = wire_writer(memory, 0);
	struct index ignored = { 0 };

	if (!changes.n)
		return;
	ask_about(&question, ANY_NAME);
	EACH(change, changes)
		if (change->risk != RISK_GIT && !lies_beyond_a_link(sides->checkout, change->path))
			ask_about(&question, change->path);

	const strings paths =
		git_split(git_run(origin, WORDS("check-ignore", "--no-index", "-z", "--stdin"),
				  (struct bytes){ (char *)question.data, (uint32_t)question.at })
				  .output,
			  0);

	EACH(path, paths)
		index_entry(&ignored, text_after(*path, "./") ?: *path, 1);
	if (index_find(&ignored, ANY_NAME))
		index_free(&ignored);
	EACH(path, sides->manifest.ignored)
		index_entry(&ignored, *path, 1);
	if (ignored.count)
		take_out(&ignored,
			 git_split(git_run(origin, WORDS("ls-files", "-z", "--recurse-submodules"),
					   (struct bytes){ 0 })
					   .output,
				   0));
	take_out(&ignored, committed);
	EACH(change, changes)
		change->is_ignored = index_find(&ignored, change->path) &&
				     !text_ends_with(change->path, SET_ASIDE);
	index_free(&ignored);
}
