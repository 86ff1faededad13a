#include "launcher/draft/commits.h"

#include "common/directory.h"
#include "launcher/base/removal.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/git.h"
#include "launcher/draft/history.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

struct linking {
	int from, to;
};

const char *commits_repository(const struct draft *draft)
{
	return format("%s/commits", draft->directory);
}

/* Not objects/info, whose files name other directories. */
static bool is_data(const char *path)
{
	for (const char *const *pattern =
		     WORDS("HEAD", "packed-refs", "shallow", "refs", "refs/stash", "refs/heads*",
			   "refs/tags*", "logs", "logs/refs", "logs/refs/stash", "reftable*",
			   "objects", "objects/[0-9a-f][0-9a-f]*", "objects/pack",
			   "objects/pack/*.pack", "objects/pack/*.idx");
	     *pattern; pattern++)
		if (fnmatch(*pattern, path, 0) == 0)
			return true;
	return false;
}

static bool link_data(void *context, const char *path, const struct stat *st)
{
	const struct linking *linking = context;
	OWNED_FD int file = is_data(path) ? folder_open(linking->from, path, O_PATH) : -1;
	struct stat now;

	if (file < 0 || fstat(file, &now) < 0)
		return false;
	if (S_ISDIR(st->st_mode))
		return mkdirat(linking->to, path, 0700) == 0 || errno == EEXIST;
	unlinkat(linking->to, path, 0);
	if (S_ISREG(now.st_mode) &&
	    linkat(AT_FDCWD, path_of_descriptor(memory, file), linking->to, path,
		   AT_SYMLINK_FOLLOW) < 0 &&
	    errno != ENOENT)
		die(ERROR_DRAFT_FAILED,
		    "cannot link the draft's .git/%.300s: %s; make room, or move that file away",
		    path, strerror(errno));
	return false;
}

/* False if either side is no repository. */
static bool make_repository(const struct sides *sides)
{
	const char *origin = sides->draft->origin, *path = commits_repository(sides->draft);
	OWNED_FD int from = folder_open(sides->files, ".git", O_PATH | O_DIRECTORY);

	if (from < 0 || !path_exists(origin, ".git"))
		return false;

	const char *objects = git_do(origin, WORDS("rev-parse", "--git-path", "objects"));
	const char *hash = git_try(origin, WORDS("config", "extensions.objectFormat"));
	const char *refs = git_try(origin, WORDS("config", "extensions.refStorage"));

	tree_remove(AT_FDCWD, path);
	setenv("GIT_DEFAULT_HASH", hash ? hash : "sha1", true);
	setenv("GIT_DEFAULT_REF_FORMAT", refs ? refs : "files", true);
	git_do("/", WORDS("init", "--quiet", "--bare", "--template=", path));

	OWNED_FD int to = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const char *shared = path_join(memory, origin, objects);

	if (directory_replace_file(to, "objects/info/alternates", shared, strlen(shared), 0600,
				   false) < 0)
		die(ERROR_DRAFT_FAILED, "cannot write in %.300s; make room there", path);
	folder_walk(from, "", link_data, &(struct linking){ from, to });
	return true;
}

/* `known` may name commits that are gone by now. */
struct bytes commits_ask(const char *repository, const char *const *words, const char *commit,
			 strings known)
{
	const char *range = format("%s\n%s%s\n", commit, known.n ? "^" : "",
				   strings_join(memory, known, "\n^"));
	strings argv = program_words(words, NULL);

	if (!strings_have(argv, "--stdin"))
		argv = program_words(words, WORDS("--ignore-missing", "--stdin"));
	strings_add(memory, &argv, NULL);

	const struct program_result result =
		git_run(repository, argv.v, (struct bytes){ range, (uint32_t)strlen(range) });

	if (result.status)
		die(ERROR_DRAFT_FAILED,
		    "git cannot read the draft's commits: %.400s; mend them in a sandbox, or apply "
		    "only files by naming '.'",
		    result.errors);
	return result.output;
}

bool tip_is_kept(const struct draft *draft, const char *commit)
{
	return *text_or_empty(git_try(draft->origin, WORDS("for-each-ref", "--count=1",
							   "--contains", commit, "refs/heads")));
}

static void add_tip(const struct sides *sides, tips *found, strings *known, struct tip tip)
{
	const char *repository = commits_repository(sides->draft);

	if (strings_have(*known, tip.commit))
		return;
	tip.commits = git_split(
		commits_ask(repository, WORDS("log", "-z", "--format=%h %s"), tip.commit, *known),
		0);
	strings_add(memory, known, tip.commit);
	if (!tip.commits.n || (!tip.is_head && tip_is_kept(sides->draft, tip.commit)))
		return;
	tip_examine(sides, repository, &tip);
	*PUSH(memory, *found) = tip;
}

tips commits_find(const struct sides *sides)
{
	const char *repository = commits_repository(sides->draft);
	strings known = { 0 };
	tips found = { 0 };

	if (!make_repository(sides))
		return found;
	EACH(commit, sides->manifest.commits)
		strings_add(memory, &known, *commit);

	const char *head = git_try(repository, WORDS("rev-parse", "--verify", "HEAD^{commit}"));
	const char *current = text_or_empty(git_try(repository, WORDS("symbolic-ref", "HEAD")));
	/* For a tag with a message, the commit that it names. */
	const strings refs = git_lines(
		git_do(repository, WORDS("for-each-ref",
					 "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%"
					 "(objectname)%(end) %(refname:strip=2)",
					 "refs/heads", "refs/tags")));
	const strings stashes = history_stashes(repository);

	if (head)
		add_tip(sides, &found, &known,
			(struct tip){ head, text_or_empty(text_after(current, "refs/heads/")),
				      true });
	EACH(line, refs) {
		char *name = (char *)*line;
		const char *commit = strsep(&name, " ");

		add_tip(sides, &found, &known, (struct tip){ commit, text_or_empty(name) });
	}
	EACH(commit, stashes)
		add_tip(sides, &found, &known,
			(struct tip){ *commit, format("stash-%.8s", *commit) });
	return found;
}

strings commits_paths(tips found)
{
	return found.n && found.v[0].is_head ? found.v[0].paths : (strings){ 0 };
}
