/*
 * gangway-images parses users' text, so it may lie. Nothing that it says reaches the engine but the
 * IDs of layers, which are checked here, the paths of volumes, which tmpfs.c checks, and the
 * architecture, which layout.c checks.
 */
#include "broker/clients/images.h"

#include "broker/clients/helper.h"
#include "broker/host/host.h"
#include "common/hash.h"

static struct helper images = { "gangway-images",
				&host.images,
				IMAGES_SECONDS,
				ERROR_STATE_UNAVAILABLE,
				1,
				.mutex = PTHREAD_MUTEX_INITIALIZER };

/*
 * Without layers, the engine would be asked for the image's ID, which could be that of any image.
 */
static bool is_own_image(const struct image_info *image, struct problem *problem)
{
	return (text_after(image->id, HASH_PREFIX) && hash_digits_valid(hash_digits(image->id)) &&
		image->layers && hash_digits_valid(image->layers)) ||
	       helper_failed(&images, problem);
}

bool images_find(struct arena *arena, struct find_question question, struct image_info *image,
		 struct problem *problem)
{
	struct frame answer;

	*image = (struct image_info){ 0 };
	return helper_ask(&images, arena, IMAGES_FIND,
			  WIRE_ENCODE(arena, find_question_wire, &question), &answer, problem) &&
	       HELPER_READ(&images, &answer, image_wire, image, problem) &&
	       is_own_image(image, problem);
}

bool images_list(struct arena *arena, struct list_question question, struct own_list *list,
		 struct problem *problem)
{
	struct frame answer;

	return helper_ask(&images, arena, IMAGES_LIST,
			  WIRE_ENCODE(arena, list_question_wire, &question), &answer, problem) &&
	       HELPER_READ(&images, &answer, own_list_wire, list, problem);
}

int images_open(void)
{
	return helper_open(&images);
}

bool images_change(int channel, struct arena *arena, struct change_question *question,
		   struct change_answer *answer, struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct frame frame;

	return helper_ask_on(&images, channel, arena, IMAGES_CHANGE,
			     WIRE_ENCODE(&scratch, change_question_wire, question), &frame,
			     problem) &&
	       HELPER_READ(&images, &frame, change_answer_wire, answer, problem) &&
	       (question->message.operation != OP_SAVE || is_own_image(&answer->saved, problem));
}

bool images_finish(int channel, struct finish_question question, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return helper_ask_on(&images, channel, &arena, IMAGES_FINISH,
			     WIRE_ENCODE(&arena, finish_question_wire, &question),
			     &(struct frame){ 0 }, problem);
}

strings images_trash(struct arena *arena)
{
	strings said = { 0 }, valid = { 0 };
	struct frame answer;

	if (helper_ask(&images, arena, IMAGES_LIST_TRASH, WIRE_OF("", 0), &answer,
		       &(struct problem){ 0 }) &&
	    FRAME_READ(&answer, HELPER_VERSION, IMAGES_LIST_TRASH, wire_strings, &said))
		EACH(layers, said)
			if (hash_digits_valid(*layers))
				strings_add(arena, &valid, *layers);
	return valid;
}

void images_empty_trash(const char *layers)
{
	OWNED_ARENA struct arena arena = { 0 };

	(void)!helper_ask(&images, &arena, IMAGES_EMPTY_TRASH,
			  WIRE_ENCODE(&arena, wire_string, &layers), &(struct frame){ 0 },
			  &(struct problem){ 0 });
}

bool images_end_makers(struct makers_question question)
{
	OWNED_ARENA struct arena arena = { 0 };

	return helper_ask(&images, &arena, IMAGES_END_MAKERS,
			  WIRE_ENCODE(&arena, makers_question_wire, &question),
			  &(struct frame){ 0 }, &(struct problem){ 0 });
}
