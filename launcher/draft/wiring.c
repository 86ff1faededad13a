#include "launcher/draft/wiring.h"

#include "common/directory.h"
#include "common/path.h"
#include "launcher/draft/git.h"
#include "launcher/guard/names.h"
#include "launcher/guard/paths.h"
#include "transfer/layer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

struct search {
	const char *origin;
	strings found;
};

/* Both as it is written, since it may not exist yet, and where it leads. */
static void add(struct search *search, const char *from, const char *named)
{
	const char *path = path_join(memory, from, launcher_expand_home(named));
	char real[PATH_MAX];

	for (const char *const *full =
		     WORDS(format("/%s", layer_clean_path(memory, path)), realpath(path, real));
	     *full; full++)
		if (path_below(*full, search->origin))
			strings_add_once(memory, &search->found,
					 arena_string(memory, path_within(*full, search->origin)));
}

static void add_with_entries(struct search *search, const char *from, const char *named)
{
	const char *path = path_join(memory, from, launcher_expand_home(named));
	OWNED_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names = { 0 };

	add(search, from, named);
	directory_list(memory, folder, &names);
	EACH(name, names)
		add(search, path, *name);
}

/* `setting` is a key, a newline and a value. */
static void add_setting(struct search *search, const char *file, char *setting)
{
	const char *key = strsep(&setting, "\n"), *inside = format("%s/", search->origin);

	if (setting && text_after(key, "include") && text_ends_with(key, ".path"))
		add(search, path_parent(memory, path_join(memory, search->origin, file)), setting);
	else if (setting && streq(key, "core.hookspath"))
		add_with_entries(search, search->origin, setting);
	/* A command, such as a filter's, that names a file of the checkout. */
	for (const char *at = setting; at && (at = strstr(at, inside)); at++)
		add(search, "/",
		    arena_copy(memory, at,
			       strlen(inside) + strcspn(at + strlen(inside), " \t\"';")));
}

strings wiring_of(const char *origin)
{
	const strings fields =
		git_split(git_run(origin, WORDS("config", "--list", "--show-origin", "-z"),
				  (struct bytes){ 0 })
				  .output,
			  0);
	const char *common = git_try(origin, WORDS("rev-parse", "--git-common-dir"));
	struct search search = { origin };

	for (size_t i = 0; i + 1 < fields.n; i += 2)
		if (text_after(fields.v[i], "file:"))
			add_setting(&search, text_after(fields.v[i], "file:"),
				    (char *)fields.v[i + 1]);
	if (common)
		add_with_entries(&search, origin, format("%s/hooks", common));
	for (const char *const *path = settings_paths; *path; path++)
		add_with_entries(&search, origin, *path);
	return search.found;
}

bool wiring_has(strings wiring, const char *path)
{
	EACH(wired, wiring)
		if (paths_overlap(path, *wired))
			return true;
	return false;
}
