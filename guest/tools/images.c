/*
 * What the guest's program does for images, so that one needs no tools of its own: the broker's
 * builtins, as ipc/utility.h words them, and the commands for builds and archives, as
 * transfer/layer.h does.
 */
#include "common/directory.h"
#include "guest/guest.h"
#include "ipc/builtin.h"
#include "ipc/utility.h"
#include "transfer/layer.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int survey(void)
{
	static const char *const places[] = { SURVEY_PLACES };
	int answer = UTILITY_DONE;

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		DIR *place = opendir(places[i]);

		/*
		 * The answer is kept for every root sandbox, and a later one may have the
		 * capability.
		 */
		if (!place && errno == EACCES && getuid() == 0)
			answer |= 1 << i;
		for (const struct dirent *entry; place && (entry = readdir(place));)
			if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
				answer |= 1 << i;
		if (place)
			closedir(place);
	}
	return answer;
}

/* The deepest first. Whatever the user has put in one stays, and the place with it. */
static int tidy(strings places)
{
	static const char *const ours[] = { GUEST_DIR, GUEST_PROGRAM, GUEST_RUN_DIR,
					    GUEST_DATA_MARKER };
	OWNED_ARENA struct arena arena = { 0 };
	strings all = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(ours); i++)
		strings_add(&arena, &all, ours[i]);
	EACH(place, places)
		if (**place == '/') /* the words of a sandbox's start follow ours */
			strings_add(&arena, &all, *place);
	strings_sort(all);
	for (size_t i = all.n; i--;) {
		struct stat st;

		if (rmdir(all.v[i]) < 0 && lstat(all.v[i], &st) == 0 && S_ISREG(st.st_mode) &&
		    !st.st_size)
			unlink(all.v[i]);
	}
	return UTILITY_DONE;
}

/* What is mounted cannot go, and is in no image either. */
static void clear(const char *path)
{
	static const char *const spared[] = { "/proc", "/sys", "/dev", GUEST_DIR, NULL };
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = open(*path ? path : "/", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	strings names;

	if (text_index(spared, path) >= 0)
		return;
	directory_list(&arena, fd, &names);
	EACH(name, names)
		clear(arena_format(&arena, "%s/%s", path, *name));
	if (*path && (fd < 0 ? unlink(path) : rmdir(path)) < 0 && errno != EBUSY &&
	    errno != ENOTEMPTY)
		err(1, "cannot remove %s, to start from nothing", path);
}

static int gather(strings patterns)
{
	struct problem problem;
	struct gathering gathering = { { STDOUT_FILENO, .problem = &problem },
				       open("/", O_PATH | O_CLOEXEC),
				       .keeps_owners = true };

	EACH(pattern, patterns)
		if (!layer_gather(&gathering, *pattern))
			errx(1, "%s", problem.message);
	return !layer_write(&gathering.writer, (struct layer_item){ LAYER_END }, -1);
}

/* An image's variables are no secrets and need no allowlist, so they come as words. */
static _Noreturn void step(char **words)
{
	for (; *words && strchr(*words, '='); words++)
		putenv(*words);
	if (!*words || !words[1])
		errx(STATUS_REFUSED, "a step needs a command");
	if (streq(*words, STEP_SCRIPT)) {
		int script = memfd_create("script", 0);

		if (script >= 0 && fd_write_all(script, words[1], strlen(words[1])) == 0)
			fexecve(script, (char *[]){ "script", NULL }, environ);
		words[1][strcspn(words[1], "\n")] = 0;
	} else {
		execvp(words[1], words + 1);
	}
	err(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s", words[1]);
}

int images_main(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";
	const strings rest = { (const char **)argv + 2, argc > 1 ? (size_t)argc - 2 : 0 };

	if (streq(word, GUEST_SURVEY))
		return survey();
	if (streq(word, GUEST_TIDY))
		return tidy(rest);
	if (streq(word, GUEST_APPLY) && rest.n)
		return changes_apply(UTILITY_CHANGES, strtoull(rest.v[0], NULL, 10));
	if (streq(word, GUEST_GATHER))
		return gather(rest);
	if (streq(word, GUEST_PLACE) && rest.n == 3)
		return placing_main(rest.v[0], rest.v[1], rest.v[2]);
	if (streq(word, GUEST_EXTRACT) && rest.n)
		return placing_extract_main(rest.v[0], rest.n > 1);
	if ((streq(word, GUEST_DESCRIBE) || streq(word, GUEST_EXPORT)) && rest.n)
		return export_main(rest.v[0], streq(word, GUEST_EXPORT));
	if (streq(word, GUEST_DIRECTORIES))
		return placing_directories_main(rest);
	if (streq(word, GUEST_STEP))
		step(argv + 2);
	if (!streq(word, GUEST_CLEAR))
		return -1;
	/* In any other sandbox, that would reach into the mounts. */
	if (access(GUEST_RUN_DIR "/" GUEST_BUILD_FILE, F_OK) < 0)
		errx(STATUS_REFUSED, "only a step of a build can start from nothing");
	clear("");
	return 0;
}
