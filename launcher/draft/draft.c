#include "launcher/draft/draft.h"

#include "common/directory.h"
#include "common/path.h"
#include "launcher/base/removal.h"
#include "launcher/draft/copying.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/history.h"
#include "launcher/draft/wiring.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/file.h>

#define DRAFTS ".drafts"
#define LONGEST_NAME 100

/* It is also the name of a folder, and part of a branch's. */
static bool is_name(const char *name)
{
	return text_made_of(name, LETTERS DIGITS "_.-") && strchr(LETTERS DIGITS, *name) &&
	       strlen(name) <= LONGEST_NAME && !strstr(name, "..") && !text_ends_with(name, ".") &&
	       !text_ends_with(name, ".lock");
}

static const char *origin_of(const struct draft *draft)
{
	const char *path = format("%s/origin", draft->directory);

	return access(draft->files, F_OK) == 0 ? launcher_read_file(path, PATH_MAX, &(size_t){ 0 })
					       : NULL;
}

struct draft draft_named(const char *root, const char *name)
{
	struct draft draft = { name, format("%s/" DRAFTS "/%s", root, name) };

	if (!is_name(name))
		die(ERROR_BAD_NAME,
		    "'%.200s' cannot name a draft; use up to %d letters, digits, '_', '.' and '-', "
		    "as for a branch",
		    name, LONGEST_NAME);
	draft.files = format("%s/files", draft.directory);
	draft.origin = origin_of(&draft);
	return draft;
}

drafts drafts_in(const char *root)
{
	OWNED_FD int fd = open(format("%s/" DRAFTS, root), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names = { 0 };
	drafts all = { 0 };

	directory_list(memory, fd, &names);
	EACH(name, names)
		if (is_name(*name) && draft_named(root, *name).origin)
			*PUSH(memory, all) = draft_named(root, *name);
	return all;
}

static _Noreturn void fail(const char *verb, const char *path, int error)
{
	die(ERROR_DRAFT_FAILED, "cannot %s %.500s: %s; check it, and the directories above it",
	    verb, path, strerror(error));
}

int draft_lock(const struct draft *draft)
{
	const int r = directory_make(draft->directory, 0700);
	const int lock = open(format("%s/lock", draft->directory),
			      O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (r < 0 || lock < 0 || flock(lock, LOCK_EX) < 0)
		fail("use", draft->directory, r < 0 ? -r : errno);
	return lock;
}

/* It gets its name last, so one that was cut short is no draft, and is made anew. */
static void make(struct draft *draft, const char *origin, const char *repository)
{
	const char *unfinished = format("%s.new", draft->files);
	OWNED_FD int directory = open(draft->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct manifest manifest = { .commits = history_tips(origin) };
	struct stat st;

	if (!tree_remove(AT_FDCWD, unfinished) || stat(origin, &st) < 0 ||
	    mkdir(unfinished, (st.st_mode & ACCESSPERMS) | S_IRWXU) < 0)
		fail("make", unfinished, errno);

	OWNED_FD int files = open(unfinished, O_PATH | O_DIRECTORY | O_CLOEXEC);

	copy_tree(origin, files, "", &manifest);
	if (repository)
		history_copy(draft->directory, files, origin, repository, &manifest);
	manifest_write(draft->directory, &manifest);
	if (folder_look(files, ".git").mode ||
	    folder_look(files, ".git/objects/info/alternates").mode)
		text_say("warning: git may not work in the draft, since part of this repository "
			 "lies "
			 "outside the folder; start in a submodule's superproject, or in a full "
			 "clone");

	const int r =
		directory_replace_file(directory, "origin", origin, strlen(origin), 0600, true);

	if (r < 0 || rename(unfinished, draft->files) < 0)
		fail("make", draft->files, r < 0 ? -r : errno);
	draft->origin = origin;
}

void draft_ensure(struct draft *draft, const char *origin, const char *repository)
{
	char real[PATH_MAX];

	if (!draft->origin) {
		OWNED_FD int lock = draft_lock(draft);

		if (sodium_init() < 0 || !realpath(draft->directory, real))
			fail("use", draft->directory, errno);
		if (paths_overlap(real, origin))
			die(ERROR_DRAFT_FAILED,
			    "the draft would lie in %.300s, which it is to copy; start it in a "
			    "project's own folder",
			    origin);
		if (!(draft->origin = origin_of(draft)))
			make(draft, origin, repository);
	}
	if (!streq(draft->origin, origin))
		die(ERROR_NAME_TAKEN,
		    "your draft '%s' is of %.300s; go there to use it, or choose another name",
		    draft->name, draft->origin);
}

void draft_remove(const struct draft *draft)
{
	const char *going = format("%s.new", draft->files);

	/* Half of one must not pass for a draft in which the rest was deleted. */
	if (!tree_remove(AT_FDCWD, going) || (rename(draft->files, going) < 0 && errno != ENOENT) ||
	    !tree_remove(AT_FDCWD, draft->directory))
		fail("remove all of", draft->directory, errno);
}

struct sides draft_open(const struct draft *draft)
{
	const int files = open(draft->files, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const int checkout = files < 0 ? -1 : path_open(draft->origin);

	if (files < 0 || sodium_init() < 0)
		fail("open", draft->files, errno);
	if (checkout < 0)
		die(ERROR_DRAFT_FAILED,
		    "cannot open the draft's checkout %.300s: %s; move it back, or copy what you "
		    "need from %.300s",
		    draft->origin, strerror(errno), draft->files);
	return (struct sides){ draft, files, checkout, manifest_read(draft->directory),
			       wiring_of(draft->origin) };
}
