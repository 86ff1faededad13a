/*
 * Each waiter has a condition of its own, so that an answer wakes only the thread that it is for.
 */
#include "proxy/channel/waiter.h"

#include "common/threads.h"

#include <stdio.h>

uint32_t waiters_enter(struct waiters *all, struct waiter *waiter)
{
	HOLD(&all->mutex);
	all->last_id = all->last_id % INT32_MAX + 1;
	*waiter = (struct waiter){ all->first, PTHREAD_COND_INITIALIZER, all->last_id, .fd = -1 };
	all->first = waiter;
	return waiter->id;
}

bool waiters_await(struct waiters *all, struct waiter *waiter, int64_t deadline)
{
	struct waiter **link = &all->first;

	HOLD(&all->mutex);
	while (!waiter->answered && thread_wait(&waiter->woken, &all->mutex, deadline))
		continue;
	while (*link != waiter)
		link = &(*link)->next;
	*link = waiter->next;
	return waiter->answered;
}

static void wake(struct waiter *waiter, enum refusal refusal)
{
	waiter->answered = true;
	waiter->refusal = refusal;
	pthread_cond_signal(&waiter->woken);
}

void waiters_answer(struct waiters *all, const struct proxy_event *answer, int fd)
{
	OWNED_FD int unclaimed = fd;

	HOLD(&all->mutex);
	for (struct waiter *waiter = all->first; waiter; waiter = waiter->next) {
		if (waiter->id != answer->id || waiter->answered)
			continue;
		waiter->fd = fd_move(&unclaimed);
		snprintf(waiter->address, sizeof waiter->address, "%s", answer->address);
		waiter->address_is_public = answer->address_is_public;
		waiter->seconds_to_wait = answer->count;
		wake(waiter, answer->refusal);
	}
}

void waiters_answer_all(struct waiters *all, enum refusal refusal)
{
	HOLD(&all->mutex);
	for (struct waiter *waiter = all->first; waiter; waiter = waiter->next)
		if (!waiter->answered)
			wake(waiter, refusal);
}
