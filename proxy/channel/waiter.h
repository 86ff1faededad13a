/* Threads that have asked something over a shared socket, and wait for the main thread to read. */
#pragma once

#include "ipc/proxy.h"
#include "policy/egress/address.h"

#include <pthread.h>

struct waiter {
	struct waiter *next;
	pthread_cond_t woken;
	uint32_t id;

	bool answered;
	enum refusal refusal;
	uint64_t seconds_to_wait; /* with REFUSAL_RATE */
	int fd;			  /* these three are a dialer's answer */
	char address[ADDRESS_TEXT_SIZE];
	bool address_is_public;
};

struct waiters {
	pthread_mutex_t mutex;
	struct waiter *first;
	uint32_t last_id;
};

#define WAITERS_NONE                                                                               \
	{                                                                                          \
		PTHREAD_MUTEX_INITIALIZER                                                          \
	}

/* Before the question is sent. Returns its id, which is never 0. */
uint32_t waiters_enter(struct waiters *all, struct waiter *waiter);
/* Leaves the list again, and returns whether an answer came. */
bool waiters_await(struct waiters *all, struct waiter *waiter, int64_t deadline);
/* Takes `fd` over, even if nobody waits any more. */
void waiters_answer(struct waiters *all, const struct proxy_event *answer, int fd);
void waiters_answer_all(struct waiters *all, enum refusal refusal);
