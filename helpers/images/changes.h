/* Saving, tagging and removing a user's own images. */
#pragma once

#include "ipc/images.h"

/*
 * Answers the question, and waits for IMAGES_FINISH on `channel`. The last answer is left to send.
 */
MUST_USE bool changes_make(int channel, struct arena *arena, const struct change_question *question,
			   struct problem *problem);
