/*
 * gangway-accounts, with the broker on stdin: turns ids into names and a home. NSS modules make
 * calls that the broker's filter must not allow, and can hang, so they run here, as nobody.
 *
 * A directory that is down may answer "not found", so that is never taken to mean "not a member".
 * It also fetches every member of each group that we ask for, so we ask for few.
 */
#include "helpers/accounts/membership.h"
#include "helpers/serve.h"
#include "ipc/accounts.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>

/* Up to this many, it is quicker to name the caller's groups than to find each of the policy's. */
#define FEW_GROUPS 32
/* Names for a sandbox's /etc/group are a convenience, and must not hold up its start for long. */
#define TIME_FOR_ALL_NAMES SECOND
/* Short of our deadline, so that a refusal can still say which group is in doubt. */
#define TIME_TO_RULE_OUT (ACCOUNTS_SECONDS * SECOND / 2)

struct search {
	struct arena *arena;
	struct caller *caller;
	bool tried_all;
};

static void name_group(struct arena *arena, struct group_name *own)
{
	const struct group *group = *own->name ? NULL : getgrgid(own->gid);

	if (group)
		own->name = arena_string(arena, group->gr_name);
}

static void name_groups_until(struct search *search, int64_t deadline)
{
	EACH(own, search->caller->groups)
		if (!search->tried_all && clock_now() < deadline)
			name_group(search->arena, own);
	search->tried_all = true;
}

/* Whether the caller's names now tell if they are in this group. */
static bool note_group(struct search *search, const char *name)
{
	struct caller *caller = search->caller;

	if (caller->groups.n <= FEW_GROUPS && !caller_in_group(caller, name))
		name_groups_until(search, NEVER);
	if (text_made_of(name, DIGITS) || caller_in_group(caller, name) ||
	    caller_groups_named(caller))
		return true;

	const struct group *group = getgrnam(name);

	if (!group) {
		/*
		 * The group is deleted, or out of reach. Only naming all the caller's groups can
		 * rule it out.
		 */
		name_groups_until(search, clock_after(TIME_TO_RULE_OUT));
		return caller_in_group(caller, name) || caller_groups_named(caller);
	}

	gid_t gid = group->gr_gid;

	/* Look it up by its id again, so that a group has one name however it was found. */
	EACH(own, caller->groups) {
		if (own->gid == gid) {
			name_group(search->arena, own);
			return *own->name;
		}
	}
	return true;
}

/* The first grant that matches counts, so no group before it may be left in doubt. */
static bool find_grant(struct search *search, const struct policy *policy, struct problem *problem)
{
	EACH(grant, policy->grants) {
		const char *doubt = NULL;

		EACH(group, grant->groups)
			if (!grant_matches(grant, search->caller) && !note_group(search, *group))
				doubt = *group;
		if (grant_matches(grant, search->caller))
			return true;
		if (doubt)
			return problem_fail(
				problem, ERROR_ACCOUNTS_UNAVAILABLE,
				"cannot tell whether you are in the group '%.64s' of the grant on "
				"line %u of the policy; try again when the directory service is "
				"up, "
				"or ask the administrator to correct the name or give its gid",
				doubt, grant->line);
	}
	return true;
}

static bool find_account(struct arena *arena, struct caller *caller, struct problem *problem)
{
	char home[PATH_MAX];

	errno = 0;

	const struct passwd *account = getpwuid(caller->uid);

	if (!account && errno && errno != ENOENT && errno != ESRCH)
		return problem_fail(problem, ERROR_ACCOUNTS_UNAVAILABLE,
				    "the look-up of uid %u failed (%s); try again when the "
				    "directory service is up, or tell the administrator",
				    caller->uid, strerror(errno));
	if (!account || !*account->pw_name)
		return problem_fail(
			problem, ERROR_NO_ACCOUNT,
			"uid %u has no account, or the directory service that holds it is "
			"down; run this as a user who has one, or try again later",
			caller->uid);
	caller->name = arena_string(arena, account->pw_name);
	/* Launchers send canonical paths, so {home} must be one too. */
	caller->home =
		arena_string(arena, realpath(account->pw_dir, home) ? home : account->pw_dir);
	if (caller->groups.n)
		name_group(arena, caller->groups.v);
	return true;
}

/* The names that a question already has are kept, and not looked up again. */
static bool answer_names(int channel, struct arena *arena, struct names_question *question)
{
	struct search search = { arena, &question->caller };
	struct problem problem;

	if ((!*question->caller.name && !find_account(arena, &question->caller, &problem)) ||
	    !find_grant(&search, &question->policy, &problem))
		return SERVE_REFUSE(channel, &problem);

	/* If these look-ups fail, the caller is no auditor or approver: the narrower answer. */
	if (*question->policy.auditors)
		(void)note_group(&search, question->policy.auditors);
	EACH(group, question->policy.approvers)
		(void)note_group(&search, *group);
	if (question->all_groups)
		name_groups_until(&search, clock_after(TIME_FOR_ALL_NAMES));
	return SERVE_ANSWER(channel, ACCOUNTS_NAMES, caller_wire, &question->caller);
}

static bool answer_group(int channel, const char *name)
{
	const struct group *group = getgrnam(name);
	uint32_t gid = group ? group->gr_gid : 0;

	return SERVE_ANSWER(channel, ACCOUNTS_GROUP, wire_u32, &gid);
}

static bool answer(int channel, struct arena *arena, struct frame *frame)
{
	struct names_question names = { 0 };
	struct membership membership = { 0 };
	const char *group = NULL;

	if (SERVE_READ(frame, ACCOUNTS_NAMES, names_question_wire, &names))
		return answer_names(channel, arena, &names);
	if (SERVE_READ(frame, ACCOUNTS_GROUP, wire_string, &group))
		return answer_group(channel, group);
	if (!SERVE_READ(frame, ACCOUNTS_MEMBERSHIP, membership_wire, &membership))
		return false;
	membership_review(arena, &membership);
	return SERVE_ANSWER(channel, ACCOUNTS_MEMBERSHIP, membership_wire, &membership);
}

int main(void)
{
	drop_to_nobody();
	if (filter_accounts() < 0)
		errx(1, "cannot load the system call filter");
	serve_questions(answer, ACCOUNTS_SECONDS);
}
