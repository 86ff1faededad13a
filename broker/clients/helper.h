/* One question to a helper, and its answer, from any thread. */
#pragma once

#include "ipc/helpers.h"

#include <pthread.h>

struct helper {
	const char *name;   /* for messages */
	const int *socket;  /* in `host` */
	unsigned seconds;   /* for one answer */
	enum error silence; /* the code if none comes */

	/*
	 * Each channel has a child of its own. A few are kept, since a fork would slow every
	 * request.
	 */
	size_t most_idle;
	int idle[4];
	size_t idle_count;
	pthread_mutex_t mutex;
};

/* All of these are false if the helper objects, or if its answer is late or of another type. */

/* On a channel that was kept, or else on a new one. */
MUST_USE bool helper_ask(struct helper *helper, struct arena *arena, uint8_t type,
			 struct wire question, struct frame *answer, struct problem *problem);

/* On a channel that is not kept. `fd` goes along unless it is -1, and the answer may have some. */
MUST_USE bool helper_ask_once(const struct helper *helper, struct arena *arena, uint8_t type,
			      struct wire question, int fd, struct frame *answer,
			      struct problem *problem);

/* For a conversation of several questions: a channel of the caller's own, or -errno. */
int helper_open(const struct helper *helper);
MUST_USE bool helper_ask_on(const struct helper *helper, int channel, struct arena *arena,
			    uint8_t type, struct wire question, struct frame *answer,
			    struct problem *problem);

/* Sets the problem for an answer that did not come or makes no sense, and returns false. */
bool helper_failed(const struct helper *helper, struct problem *problem);

/* Whether the answer holds exactly one `value`, which must start zeroed. */
#define HELPER_READ(helper, answer, codec, value, problem)                                         \
	(FRAME_READ(answer, HELPER_VERSION, (answer)->type, codec, value) ||                       \
	 helper_failed(helper, problem))
