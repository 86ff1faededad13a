/* The uids are the broker's word. All who have no account share NO_UID, so the list is short. */
#include "audit/log/shares.h"

#include <stdlib.h>

#define SUPPRESSED_INTERVAL (10 * SECOND)

/*
 * A budget holds at most this share of the disk's free space, and refills by as much in an hour.
 * Below DISK_RESERVE of free space none refills, so whoever has used their share cannot go on to
 * take it from the others.
 */
#define SHARE_OF_DISK 8
#define DISK_RESERVE ((int64_t)(64 * MIB))

/* On a disk with room. */
static const int64_t budget_sizes[BUDGET_COUNT] = {
	[BUDGET_WORK] = 256 * MIB, [BUDGET_DENIALS] = MIB, [BUDGET_TRAFFIC] = 256 * MIB
};

struct user {
	struct user *next;
	uint32_t uid;
	int64_t spent[BUDGET_COUNT];
	uint64_t suppressed;
	int64_t report_at;
};

static struct user *users;
static int64_t disk_free = INT64_MAX;

/* Makes an entry if there is none. NULL if memory has run out. */
static struct user *find(uint32_t uid)
{
	struct user *user = users;

	while (user && user->uid != uid)
		user = user->next;
	if (!user && (user = calloc(1, sizeof *user))) {
		*user = (struct user){ .next = users, .uid = uid };
		users = user;
	}
	return user;
}

bool shares_spend(uint32_t uid, enum audit_budget budget, size_t bytes)
{
	struct user *user = find(uid);

	if (user && bytes &&
	    user->spent[budget] < number_min(budget_sizes[budget], disk_free / SHARE_OF_DISK)) {
		user->spent[budget] += (int64_t)bytes;
		return true;
	}
	if (user && budget == BUDGET_DENIALS)
		user->suppressed++;
	return false;
}

void shares_refill(uint64_t free_bytes)
{
	/* 0 is also what a disk that fails gives. It earns nothing, and lifts no bound. */
	disk_free = free_bytes ? (int64_t)free_bytes : disk_free;

	int64_t spare = free_bytes > DISK_RESERVE ? (disk_free - DISK_RESERVE) / SHARE_OF_DISK : 0;

	for (struct user *user = users; user; user = user->next)
		for (size_t i = 0; i < BUDGET_COUNT; i++)
			user->spent[i] -=
				number_min(user->spent[i],
					   number_min(budget_sizes[i], spare) / (HOUR / SECOND));
}

uint64_t shares_take_suppressed(bool final, uint32_t *uid)
{
	for (struct user *user = users; user; user = user->next) {
		uint64_t count = user->suppressed;

		if (count && (final || clock_now() >= user->report_at)) {
			user->suppressed = 0;
			user->report_at =
				clock_after(disk_free > DISK_RESERVE ? SUPPRESSED_INTERVAL : HOUR);
			*uid = user->uid;
			return count;
		}
	}
	return 0;
}
