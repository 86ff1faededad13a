/* exec: a command in one of the caller's own sandboxes, judged by the policy in force now. */
#include "broker/clients/networks.h"
#include "broker/requests/command.h"
#include "broker/sandbox/changes.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/persist.h"
#include "broker/sandbox/watcher.h"
#include "common/prompt.h"

static bool no_such_sandbox(struct call *call)
{
	const struct request *request = &call->message.work;

	return call_lacks_sandbox(call, request->name, !command_is_activity(&request->command));
}

/* A slow disk can hold a command for long enough that a stricter policy comes in meanwhile. */
static bool still_allowed(struct call *call)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();

	return now == call->policy ||
	       watcher_judge(call->sandbox, &call->decision.command, &call->problem);
}

/*
 * The caller's are remembered before the record, to be kept out of it. A name of the
 * administrator's is remembered after, since a new proxy link gives the sandbox the value of each
 * that it has.
 */
static variables callers_own(struct arena *arena, variables env)
{
	variables own = { 0 };

	EACH(variable, env)
		if (variable->source != SOURCE_POLICY || variable->kind != VARIABLE_HELD)
			*PUSH(arena, own) = *variable;
	return own;
}

static bool exec_in_sandbox(struct call *call, struct exit_report *report)
{
	const struct command *command = &call->decision.command;
	struct sandbox *sandbox = call->sandbox;
	struct sandbox_info info;

	if (sandbox_describe(sandbox, &info) != SANDBOX_READY)
		return no_such_sandbox(call);
	/* What is judged is the sandbox as it is, whatever the request says of it. */
	call->message.work.name = info.name;
	call->message.work.spec = spec_as_request(&info.spec);
	/* Drop these two flags if an older guest does not know them. */
	call->message.work.command.flags &=
		sandbox->guest.known_flags | ~(uint32_t)(COMMAND_NEWS | COMMAND_UMASK);
	if (!call_decide(call) || !guest_supports(sandbox, command, &call->problem) ||
	    (command->linked_from && !call_check_link(call, command->linked_from)))
		return false;

	if (command->linked_from &&
	    !networks_add_link_source(sandbox->guest.process, &call->problem))
		return false;

	/* Before the record, so that a sandbox which has just died leaves none. */
	OWNED_PEER_FD int channel = command_open(call);

	if (channel < 0)
		return call->problem.code == ERROR_SANDBOX_ENDED && no_such_sandbox(call);
	if (!persist_remember_credentials(sandbox, callers_own(&call->arena, command->env),
					  &call->problem) ||
	    !persist_remember_credentials(sandbox, call->decision.file_secrets, &call->problem) ||
	    !call_name_guard(call, &info))
		return false;
	call->needs_no_denial = call_commit(call, call->record_kind, &info, NULL);
	if (!call->needs_no_denial)
		return false;
	if (!persist_remember_credentials(sandbox, command->env, &call->problem) ||
	    !still_allowed(call)) {
		command_record_exit(call, NULL, 0);
		return false;
	}
	if (info.spec.options.create_token)
		changes_publish(sandbox, CHANGE_COMMAND);
	return command_run(call, channel, report);
}

bool request_exec(struct call *call)
{
	bool counts = command_is_activity(&call->message.work.command);
	struct exit_report report;

	if (!command_check_flags(call))
		return false;
	if (!call->message.work.command.argv.n)
		return problem_fail(&call->problem, ERROR_NO_COMMAND,
				    "there is no command; give one after the sandbox's name");
	call->sandbox = call_find_sandbox(call, call->message.work.name);
	if (call->sandbox)
		sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE);
	if (!call->sandbox || (counts && !sandbox_begin_command(call->sandbox)))
		return no_such_sandbox(call);

	bool ok = exec_in_sandbox(call, &report);

	if (counts)
		sandbox_end_command(call->sandbox);
	return ok && CALL_REPLY(call, FRAME_EXIT, command_wire_report, &report);
}
