/*
 * The counts behind budgets.h, for the callers' threads. The uid is the kernel's. A user can have
 * many uids, so those without an account are counted together.
 */
#include "broker/budgets/budgets.h"

#include "broker/host/host.h"
#include "common/threads.h"

#include <stdlib.h>

#define CONNECTIONS_WHEN_SHORT 4
#define MAX_STRANGERS 256

struct user {
	struct user *next;
	uint32_t uid, connections;
	bool has_account;
	size_t memory;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct user *users;
static uint64_t connections, strangers; /* all connections, and those of uids without an account */
static size_t memory;

/* Makes an entry if there is none. NULL if memory has run out. */
static struct user *find(uint32_t uid)
{
	struct user *user = users;

	while (user && user->uid != uid)
		user = user->next;
	if (!user && (user = calloc(1, sizeof *user))) {
		*user = (struct user){ .next = users, .uid = uid, .has_account = uid == 0 };
		users = user;
	}
	return user;
}

/* A user may have thousands of uids. */
static void forget_if_stranger(struct user *user)
{
	struct user **link = &users;

	if (!user || user->has_account || user->connections)
		return;
	while (*link != user)
		link = &(*link)->next;
	*link = user->next;
	free(user);
}

enum admission budget_connect(uint32_t uid)
{
	HOLD(&mutex);
	struct user *user = find(uid);
	/* When descriptors run short, the rest are for those who hold few. */
	uint32_t share = connections > host.open_files / 8 ? CONNECTIONS_WHEN_SHORT
							   : MAX_CONNECTIONS_PER_USER;

	if (!user || user->connections >= share + STOP_CONNECTIONS ||
	    (!user->has_account && strangers >= MAX_STRANGERS)) {
		forget_if_stranger(user);
		return REFUSED;
	}
	connections++;
	strangers += !user->has_account;
	return user->connections++ < share ? ADMITTED : ADMITTED_TO_STOP;
}

void budget_has_account(uint32_t uid)
{
	HOLD(&mutex);
	struct user *user = find(uid);

	if (user && !user->has_account) {
		user->has_account = true;
		strangers -= user->connections;
	}
}

uint32_t budget_connections(uint32_t uid)
{
	HOLD(&mutex);
	struct user *user = find(uid);
	const uint32_t count = user ? user->connections : 0;

	forget_if_stranger(user);
	return count;
}

void budget_disconnect(uint32_t uid)
{
	HOLD(&mutex);
	struct user *user = find(uid);

	connections--;
	if (user) {
		strangers -= !user->has_account;
		user->connections--;
	}
	forget_if_stranger(user);
}

bool budget_take_memory(uint32_t uid, size_t *charged, size_t wanted)
{
	if (wanted <= MEMORY_FREE_OF_CHARGE)
		wanted = 0;
	if (wanted == *charged)
		return true;

	HOLD(&mutex);
	struct user *user = find(uid);

	if (!user)
		return false;

	size_t own = user->memory - *charged + wanted, all = memory - *charged + wanted;
	/* The second half is for those who hold little, so a few users cannot take it all. */
	size_t share = all > MEMORY_FOR_ALL / 2 ? MEMORY_PER_USER_WHEN_SHORT : MEMORY_PER_USER;

	if (wanted > *charged && (own > share || all > MEMORY_FOR_ALL))
		return false;
	user->memory = own;
	memory = all;
	*charged = wanted;
	return true;
}
