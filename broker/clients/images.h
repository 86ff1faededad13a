/* The way to gangway-images, which has the catalogue of users' own images. */
#pragma once

#include "ipc/images.h"

MUST_USE bool images_find(struct arena *arena, struct find_question question,
			  struct image_info *image, struct problem *problem);
MUST_USE bool images_list(struct arena *arena, struct list_question question, struct own_list *list,
			  struct problem *problem);

/* A channel for the two steps of one change, or -errno. To close it early takes the change back. */
int images_open(void);
MUST_USE bool images_change(int channel, struct arena *arena, struct change_question *question,
			    struct change_answer *answer, struct problem *problem);
MUST_USE bool images_finish(int channel, struct finish_question question, struct problem *problem);

/* The layers that the engine is to delete. */
strings images_trash(struct arena *arena);
/* The engine no longer has these. */
void images_empty_trash(const char *layers);
MUST_USE bool images_end_makers(struct makers_question question);
