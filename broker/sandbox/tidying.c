/* A thread of its own, since deleting a volume can take minutes. */
#include "broker/sandbox/tidying.h"

#include "broker/clients/images.h"
#include "broker/sandbox/holdings.h"
#include "broker/sandbox/sweep.h"
#include "broker/sandbox/table.h"

#include "broker/state/resource_files.h"
#include "common/threads.h"
#include <stdatomic.h>

#include <poll.h>

#define SHORTEST_PAUSE 200
#define RETRY_PAUSE (10 * SECOND)
#define LONGEST_PAUSE HOUR /* the wall clock may be set meanwhile */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asked = PTHREAD_COND_INITIALIZER;
static bool is_wanted;
static atomic_bool a_parent_has_ended = true; /* perhaps under an earlier broker */

void tidying_soon(void)
{
	HOLD(&mutex);
	is_wanted = true;
	pthread_cond_signal(&asked);
}

void tidying_after_a_parent(void)
{
	a_parent_has_ended = true;
	tidying_soon();
}

static bool remove_images_of_ended_parents(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct makers_question question = { .asked = clock_wall() };
	const sandbox_list live = table_list(&arena, NULL, false);

	EACH(sandbox, live) {
		struct sandbox_info info;

		sandbox_describe(*sandbox, &info);
		if (info.spec.options.docker_socket)
			strings_add(&arena, &question.live, arena_string(&arena, info.id));
		sandbox_release(*sandbox);
	}
	if (!images_end_makers(question))
		return false;
	sweep_soon();
	return true;
}

/* Returns how long it is until the next of this user's is due. */
static int64_t tidy(uint32_t owner)
{
	OWNED_HOLDINGS struct holdings holdings = { 0 };
	int64_t pause = LONGEST_PAUSE;

	if (!holdings_open(&holdings, owner, &(struct problem){ 0 }))
		return RETRY_PAUSE;
	EACH(resource, holdings.all)
		if (resource->expires && !holdings_users(&holdings, resource).n)
			pause = number_min(pause, resource->expires - clock_wall());
	return pause;
}

static void await_next(int64_t deadline)
{
	HOLD(&mutex);
	while (!is_wanted && thread_wait(&asked, &mutex, deadline))
		continue;
	is_wanted = false;
}

void *tidying_forever(void *unused)
{
	for (;;) {
		struct arena arena = { 0 };
		const uids owners = resource_files_owners(&arena);
		int64_t next = clock_after(LONGEST_PAUSE);

		const bool has_images_to_remove = atomic_exchange(&a_parent_has_ended, false);

		EACH(owner, owners)
			next = number_min(next, clock_after(tidy(*owner)));
		if (has_images_to_remove && !remove_images_of_ended_parents()) {
			a_parent_has_ended = true;
			next = number_min(next, clock_after(RETRY_PAUSE));
		}
		arena_free(&arena);
		poll(NULL, 0, SHORTEST_PAUSE);
		await_next(next);
	}
	return unused;
}
