/*
 * gangway-images DIRECTORY UID GID, with the broker on stdin: keeps the catalogue of users' own
 * images, and parses their settings. It has the broker's account, without the engine's group or any
 * key, and can open nothing outside DIRECTORY. The broker has decided who may ask what.
 */
#include "common/directory.h"
#include "helpers/images/changes.h"
#include "helpers/images/settings.h"
#include "helpers/serve.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"
#include "seccomp/landlock.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium/core.h>
#include <stdlib.h>
#include <time.h>

enum { ARG_DIRECTORY = 1, ARG_UID, ARG_GID, ARG_COUNT };

static bool answer_find(int channel, struct arena *arena, const struct find_question *question)
{
	struct catalogue catalogue = { arena, question->owner, .maker = question->maker };
	struct own_description description;
	struct image_info info;
	struct problem problem;
	const struct own_image *image =
		catalogue_open(&catalogue, false, &problem)
			? catalogue_find(&catalogue, question->name, question->base, &problem)
			: NULL;
	bool found = image && catalogue_read_settings(&catalogue, image, &description, &problem) &&
		     settings_describe(arena, &description, &info, &problem);

	catalogue_close(&catalogue);
	return found ? SERVE_ANSWER(channel, IMAGES_FIND, image_wire, &info)
		     : SERVE_REFUSE(channel, &problem);
}

static bool list_images(struct arena *arena, const struct list_question *question,
			struct own_list *list, struct problem *problem)
{
	strings owners = { 0 };

	if (!question->request.all_users)
		strings_add(arena, &owners, arena_format(arena, "%u", question->request.owner));
	else if ((errno = -directory_list(arena, images_directory, &owners)))
		return problem_fail(problem, ERROR_STATE_UNAVAILABLE,
				    "cannot list %s (%s); check that disk", images_path,
				    strerror(errno));
	EACH(owner, owners) {
		struct catalogue catalogue = { arena, (uint32_t)strtoul(*owner, NULL, 10),
					       .in_use = question->in_use, question->maker };

		if (!text_made_of(*owner, DIGITS))
			continue;

		bool is_open = catalogue_open(&catalogue, false, problem);

		if (is_open)
			catalogue_add_to_list(&catalogue, question->request.with_cache, list);
		catalogue_close(&catalogue);
		if (!is_open)
			return false;
	}
	return true;
}

static bool answer_list(int channel, struct arena *arena, const struct list_question *question)
{
	struct own_list list = { 0 };
	struct problem problem;

	if (!list_images(arena, question, &list, &problem))
		return SERVE_REFUSE(channel, &problem);
	return SERVE_ANSWER(channel, IMAGES_LIST, own_list_wire, &list);
}

/* Most catalogues have no such image, and are only read. A damaged one holds up no other. */
static bool answer_makers(int channel, struct arena *arena, const struct makers_question *question)
{
	struct problem problem;
	bool ok = true;
	strings owners;

	directory_list(arena, images_directory, &owners);
	EACH(owner, owners) {
		OWNED_ARENA struct arena scratch = { 0 };
		struct catalogue catalogue = { &scratch, (uint32_t)strtoul(*owner, NULL, 10), -1 };
		const bool has_any =
			text_made_of(*owner, DIGITS) &&
			catalogue_open(&catalogue, false, &problem) &&
			catalogue_end_makers(&catalogue, question->live, question->asked);

		catalogue_close(&catalogue);
		if (has_any)
			ok &= catalogue_open(&catalogue, true, &problem) &&
			      (!catalogue_end_makers(&catalogue, question->live, question->asked) ||
			       catalogue_write(&catalogue, &problem));
		catalogue_close(&catalogue);
	}
	return ok ? frame_send(channel, HELPER_VERSION, IMAGES_END_MAKERS, NULL, NULL, NEVER) == 0
		  : SERVE_REFUSE(channel, &problem);
}

/* Its child then ends, which releases the change's locks. */
static bool answer_change(int channel, struct arena *arena, const struct change_question *question)
{
	struct problem problem;

	if (changes_make(channel, arena, question, &problem))
		frame_send(channel, HELPER_VERSION, IMAGES_FINISH, NULL, NULL, NEVER);
	else
		FRAME_SEND(channel, HELPER_VERSION, HELPER_PROBLEM, problem_wire, &problem, NEVER);
	return false;
}

static bool answer(int channel, struct arena *arena, struct frame *frame)
{
	struct find_question find = { 0 };
	struct list_question list = { 0 };
	struct change_question change = { 0 };
	struct makers_question makers = { 0 };
	const char *layers = NULL;

	if (SERVE_READ(frame, IMAGES_FIND, find_question_wire, &find))
		return answer_find(channel, arena, &find);
	if (SERVE_READ(frame, IMAGES_LIST, list_question_wire, &list))
		return answer_list(channel, arena, &list);
	if (SERVE_READ(frame, IMAGES_CHANGE, change_question_wire, &change))
		return answer_change(channel, arena, &change);
	if (SERVE_READ(frame, IMAGES_END_MAKERS, makers_question_wire, &makers))
		return answer_makers(channel, arena, &makers);
	if (SERVE_READ(frame, IMAGES_EMPTY_TRASH, wire_string, &layers))
		trash_empty(layers);
	else if (frame->type != IMAGES_LIST_TRASH)
		return false;

	strings trash = trash_list(arena);

	return SERVE_ANSWER(channel, frame->type, wire_strings, &trash);
}

int main(int argc, char **argv)
{
	program_invocation_short_name = "gangwayd"; /* its lines in the journal are the service's */
	if (argc != ARG_COUNT)
		errx(1, "gangwayd starts gangway-images");

	gid_t gid = (gid_t)strtoul(argv[ARG_GID], NULL, 10);

	images_path = argv[ARG_DIRECTORY];
	images_directory = open(images_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (images_directory < 0 || fchdir(images_directory) < 0)
		err(1, "cannot open %s", images_path);
	json_prepare();
	tzset(); /* gmtime_r would read the zone file later, when it cannot */
	if (sodium_init() < 0)
		errx(1, "cannot find a source of randomness");
	drop_privileges(
		&(struct privileges){ (uid_t)strtoul(argv[ARG_UID], NULL, 10), gid, gid, 0 });
	landlock_keep_only((strings){ (const char *[]){ "." }, 1 }, (strings){ 0 });
	if (filter_images() < 0)
		errx(1, "cannot load the system call filter");
	serve_questions(answer, IMAGES_SECONDS);
}
