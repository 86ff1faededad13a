/*
 * The two requests of a guard, which is a process of the sandbox's owner.
 * Neither gives the sandbox anything.
 */
#include "broker/requests/call.h"
#include "broker/sandbox/lease.h"
#include "broker/sandbox/persist.h"
#include "policy/access.h"

#include <sys/eventfd.h>

/* A guard looks once more after the sandbox's end, so the sandbox may have left the table. */
bool request_guard(struct call *call)
{
	struct sandbox_info info = { .id = "", .name = "" };
	variables *exposed = &call->decision.file_secrets;

	call->sandbox = table_find_even_unlisted(call->caller.uid, call->message.guard.sandbox);
	if (!policy_expose(&call->arena, call->message.guard.secrets, exposed, &call->problem))
		return false;
	if (call->sandbox) {
		if (sandbox_describe(call->sandbox, &info) == SANDBOX_READY &&
		    !persist_remember_credentials(call->sandbox, *exposed, &call->problem))
			return false;
	} else if (!policy_allows_late_guard(&call->policy->policy, &call->caller,
					     &call->problem)) {
		return false;
	} else if (!table_has(call->message.guard.sandbox)) {
		info.id = call->message.guard.sandbox;
	}
	return call_commit(call, call->record_kind, &info, NULL);
}

bool request_lease(struct call *call)
{
	call->sandbox = table_find(call->caller.uid, call->message.view.sandbox);

	bool is_guarded =
		call->sandbox &&
		sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE) == SANDBOX_READY &&
		*call->sandbox->info.guard;
	OWNED_FD int lease = is_guarded ? lease_renew(call->sandbox) : -1;

	if (lease < 0)
		return problem_fail(&call->problem, ERROR_NO_SUCH_SANDBOX,
				    "you have no such sandbox that lacks its guard");
	eventfd_write(call->sandbox->wake, 1);
	call->sent_descriptors = frame_send(call->fd, GUARDS_VERSION, FRAME_LEASE, NULL,
					    &(struct fds){ { lease }, 1 }, REPLY_DEADLINE) == 0;
	return true;
}
