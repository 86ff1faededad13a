/*
 * For the broker's roll call. A process can have a group that no database gives it, from pam_group
 * or a service's unit, so only a membership that was once seen in one can be lost. `known`
 * remembers those, and where each was seen: " u" for an account in /etc/passwd, " lGID" for a
 * membership in the local files, " dGID" for any other, and " sSOURCE" for each source that was
 * installed, each followed by a space.
 */
#include "helpers/accounts/membership.h"

#include "helpers/accounts/sources.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#define MOST_MEMBERSHIPS 65536

struct review {
	struct arena *arena;
	struct caller owner;
	const char *known;
	bool was_local;
	bool asked_again, directory_was_up; /* once for all: someone may leave hundreds of groups */
	gid_t primary;
	LIST(gid_t) memberships; /* as the databases have them now */
};

static const char *token(const struct review *review, char source, uint32_t gid)
{
	return arena_format(review->arena, " %c%u ", source, gid);
}

static bool knows(const struct review *review, const char *word)
{
	return strstr(review->known, word) != NULL;
}

static void learn(struct review *review, const char *word)
{
	if (!knows(review, word))
		review->known = arena_format(review->arena, "%s%s", review->known,
					     word + (*review->known != 0));
}

/* A directory may go down or come up between two questions, so it must answer on both sides. */
static bool account_is_gone(const struct review *review)
{
	if (local_account(&review->owner) != UNLISTED)
		return false;
	return review->was_local || (directories_answer(review->arena, &review->owner) &&
				     directories_deny_account(review->arena, &review->owner) &&
				     directories_answer(review->arena, &review->owner));
}

static bool list_memberships(struct review *review)
{
	int count = MOST_MEMBERSHIPS;

	review->memberships.v = arena_alloc(review->arena, MOST_MEMBERSHIPS * sizeof(gid_t));
	if (getgrouplist(review->owner.name, review->primary, review->memberships.v, &count) < 0)
		return false;
	review->memberships.n = (size_t)count;
	return true;
}

static bool is_member(const struct review *review, uint32_t gid)
{
	EACH(listed, review->memberships)
		if (*listed == gid)
			return true;
	return false;
}

/* The list of memberships is silently short while a directory is down, so it is asked for again. */
static bool directory_confirms_loss(struct review *review, uint32_t gid)
{
	if (!review->asked_again)
		review->directory_was_up = directories_answer(review->arena, &review->owner) &&
					   list_memberships(review);
	review->asked_again = true;
	if (!review->directory_was_up || is_member(review, gid))
		return false;

	const struct group *group = getgrgid(gid);

	return !group || text_index((const char *const *)group->gr_mem, review->owner.name) < 0;
}

static bool has_left(struct review *review, uint32_t gid)
{
	if (is_member(review, gid))
		return false;
	if (knows(review, token(review, 'd', gid)))
		return directory_confirms_loss(review, gid);
	return knows(review, token(review, 'l', gid)) &&
	       local_membership(&review->owner, gid) == UNLISTED;
}

static void learn_membership(struct review *review, uint32_t gid)
{
	if (!is_member(review, gid) || knows(review, token(review, 'l', gid)) ||
	    knows(review, token(review, 'd', gid)))
		return;

	bool local = gid == review->primary ? review->was_local
					    : local_membership(&review->owner, gid) == LISTED;

	learn(review, token(review, local ? 'l' : 'd', gid));
}

static void review_groups(struct review *review, struct membership *answer)
{
	struct caller left = { 0 };
	strings names = { 0 };

	if (!list_memberships(review))
		return;
	EACH(own, review->owner.groups) {
		learn_membership(review, own->gid);
		if (has_left(review, own->gid))
			*PUSH(review->arena, left.groups) = *own;
	}

	/* It may have gone down meanwhile. */
	bool is_up = review->directory_was_up && directories_answer(review->arena, &review->owner);

	memset(&answer->owner.groups, 0, sizeof answer->owner.groups);
	EACH(own, review->owner.groups) {
		if (caller_has_gid(&left, own->gid) &&
		    (is_up || !knows(review, token(review, 'd', own->gid))))
			strings_add(review->arena, &names,
				    *own->name ? own->name
					       : arena_format(review->arena, "%u", own->gid));
		else
			*PUSH(review->arena, answer->owner.groups) = *own;
	}
	if (names.n)
		answer->words = arena_format(
			review->arena, "%s is no longer in the group %s, which granted it",
			review->owner.name, strings_join(review->arena, names, ", "));
}

/* A module that an upgrade has taken away for a moment knows nobody, and says so like any other. */
static bool sources_are_whole(struct review *review)
{
	strings loaded = { 0 }, absent = { 0 };

	if (!sources_list(review->arena, &loaded, &absent))
		return false;
	EACH(source, absent)
		if (knows(review, arena_format(review->arena, " s%s ", *source)))
			return false;
	EACH(source, loaded)
		learn(review, arena_format(review->arena, " s%s ", *source));
	return true;
}

void membership_review(struct arena *arena, struct membership *membership)
{
	struct review review = { arena, membership->owner, membership->known };

	setenv("SSS_NSS_USE_MEMCACHE", "NO", true); /* its entries outlive sssd itself */
	if (!sources_are_whole(&review))
		return;
	if (local_account(&review.owner) == LISTED)
		learn(&review, " u ");
	review.was_local = knows(&review, " u ");

	errno = 0;

	const struct passwd *account = getpwnam(review.owner.name);
	bool failed = !account && errno && errno != ENOENT && errno != ESRCH;

	if (account && account->pw_uid == review.owner.uid) {
		review.primary = account->pw_gid;
		review_groups(&review, membership);
	} else {
		membership->gone = (review.was_local || !failed) && account_is_gone(&review);
		if (membership->gone)
			membership->words =
				arena_format(arena, "the account %s (uid %u) no longer exists",
					     review.owner.name, review.owner.uid);
	}
	membership->known = review.known;
}
