#include "launcher/guard/worktrees.h"

#include "common/directory.h"
#include "launcher/guard/covers.h"
#include "launcher/guard/harmless.h"
#include "launcher/guard/paths.h"

#include <limits.h>
#include <stdlib.h>

static void keep(struct arena *arena, const char *directory, cover_list *covers)
{
	const char *path = path_join(arena, directory, "gitdir");
	OWNED_FD int fd = path_open(path);
	char real[PATH_MAX];
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return;

	OWNED_FD int opened = path_reopen(fd, false);
	const char *named = git_pointer_path(
		arena, opened < 0 ? NULL : arena_read(arena, opened, PATH_MAX, &(size_t){ 0 }), "");

	if (!named || !realpath(path_join(arena, directory, named), real))
		return;

	const char *place = covers_place_of(arena, real);

	if (!place || !streq(place, named))
		covers_add(arena, covers, path, &st,
			   arena_format(arena, "%s\n", place ? place : "/dev/null"));
}

void worktrees_keep(struct arena *arena, const char *directory, cover_list *covers)
{
	const char *all = path_join(arena, directory, "worktrees");
	OWNED_FD int fd = path_exists(directory, "objects") ? path_open(all) : -1;
	strings names = { 0 };
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISDIR(st.st_mode))
		return;

	OWNED_FD int opened = path_reopen(fd, false);

	directory_list(arena, opened, &names);
	strings_sort(names);
	EACH(name, names)
		keep(arena, path_join(arena, all, *name), covers);
}
