/*
 * What the guest's program does for images, so that one needs no tools of its own: the broker's
 * builtins, as ipc/utility.h words them, and the commands for builds and archives, as
 * transfer/layer.h does.
 */
#include "guest/guest.h"
#include "ipc/builtin.h"
#include "ipc/utility.h"
#include "transfer/layer.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static struct arena lasting;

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

/* In any other sandbox, these would reach into the mounts. */
static void need_bare_step(void)
{
	if (access(GUEST_RUN_DIR "/" GUEST_BUILD_FILE, F_OK) < 0)
		errx(STATUS_REFUSED, "only a step of a build can replace an image's files");
}

static int gather(struct selection selection)
{
	struct problem problem;
	struct gathering gathering = { { STDOUT_FILENO, .problem = &problem },
				       open("/", O_PATH | O_CLOEXEC),
				       .is_of_an_image = true };

	if (!layer_gather(&gathering, &selection))
		errx(1, "%s", problem.message);
	return !layer_write(&gathering.writer, (struct layer_item){ LAYER_END }, -1);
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
		return gather(selection_of_words(&lasting, rest));
	if (streq(word, GUEST_EXPORT_IMAGE))
		return gather((struct selection){ { (const char *[]){ "/" }, 1 } });
	if (streq(word, GUEST_PLACE) && rest.n == 3)
		return placing_main(rest.v[0], rest.v[1], rest.v[2]);
	if (streq(word, GUEST_EXTRACT) && rest.n)
		return placing_extract_main(rest.v[0], rest.n > 1);
	if ((streq(word, GUEST_DESCRIBE) || streq(word, GUEST_EXPORT)) && rest.n)
		return export_main(rest.v[0], streq(word, GUEST_EXPORT));
	if (streq(word, GUEST_DIRECTORIES))
		return placing_directories_main(rest);
	if (streq(word, GUEST_LEND) && rest.n >= 4)
		return loans_lend_main(rest);
	if (streq(word, GUEST_BEGIN_CACHE) && rest.n >= 3)
		return loans_begin_cache_main(rest);
	if (streq(word, GUEST_TAKE_BACK))
		return loans_take_back_main();
	if (streq(word, GUEST_KEEP_HIDDEN))
		return hidden_keep_main();
	if (streq(word, GUEST_STEP))
		step_main(argv + 2);
	if (!streq(word, GUEST_CLEAR) && !streq(word, GUEST_APPLY_LAYER))
		return -1;
	need_bare_step();
	if (streq(word, GUEST_APPLY_LAYER))
		return placing_layer_main();
	trees_empty("/");
	return 0;
}
