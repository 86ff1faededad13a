/*
 * Asks now and then whether each sandbox's owner still has their account and groups. That is on a
 * thread of its own, and the reload's, since a look-up may hang and no stop may wait for one. The
 * look-up answers only what it is sure of, and can do no more here than end a sandbox.
 */
#include "broker/sandbox/roll_call.h"

#include "broker/clients/accounts.h"
#include "broker/host/host.h"
#include "broker/sandbox/table.h"
#include "broker/sandbox/watcher.h"

#include <poll.h>

static void call_owner(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct sandbox_info info;
	struct problem problem;

	if (sandbox_describe(sandbox, &info) > SANDBOX_READY)
		return;

	struct membership membership = { info.owner, info.membership };

	if (!accounts_membership(&arena, &membership))
		return;
	sandbox_set_membership(sandbox, membership.known);

	info.owner.groups = membership.owner.groups;
	if (membership.gone ||
	    (*membership.words && !watcher_judge_owner(sandbox, &info.owner, &problem) &&
	     problem.code != ERROR_ACCOUNTS_UNAVAILABLE))
		sandbox_end(sandbox, END_OWNER_LEFT, membership.words);
}

void roll_call(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	sandbox_list all = table_list(&arena, NULL, false);

	EACH(sandbox, all) {
		call_owner(*sandbox);
		sandbox_release(*sandbox);
	}
}

void *roll_call_forever(void *unused)
{
	for (;; poll(NULL, 0, (int)host.roll_call_interval))
		roll_call();
	return unused;
}
