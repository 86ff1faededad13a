/*
 * Sees a command through, on its caller's thread. The guest times it too, but is not trusted to:
 * one that does not confirm a kill loses its sandbox. The caller may vanish at any moment.
 */
#include "broker/requests/command.h"

#include "broker/clients/logger.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/proxy_link.h"

#include <errno.h>
#include <poll.h>

#define CAUSE_TIMEOUT (15 * SECOND)

enum { WATCH_GUEST, WATCH_CALLER };

/* Why we told the guest to end a command. */
enum kill_reason { NOT_KILLED, KILLED_AT_TIMEOUT, KILLED_OTHERWISE };

static bool flags_fit(enum operation operation, uint32_t flags)
{
	flags &= ~(uint32_t)COMMAND_UMASK;
	if (operation == OP_START)
		return !flags || (flags & ~(uint32_t)(COMMAND_STDIN | COMMAND_TTY)) ==
					 (COMMAND_MAIN | COMMAND_DETACH);
	if (operation == OP_RUN)
		return !(flags & (COMMAND_MAIN | COMMAND_DETACH | COMMAND_SHELL | COMMAND_BUILTIN));
	/* A builtin has no time limit, so it must be nothing else. */
	return !(flags & COMMAND_MAIN) &&
	       (!(flags & COMMAND_BUILTIN) ||
		!(flags & (COMMAND_SHELL | COMMAND_DETACH | COMMAND_TTY)));
}

bool command_check_flags(struct call *call)
{
	const struct command *command = &call->message.work.command;
	/* The shell runs one text, so nothing can hide from the record behind it. */
	bool one_text = !(command->flags & COMMAND_SHELL) || command->argv.n == 1;

	return (flags_fit(call->message.operation, command->flags) && one_text) ||
	       problem_fail(&call->problem, ERROR_BAD_REQUEST,
			    "those flags do not go with this request; use this broker's gangway");
}

/* A guest that fails a command may have left it running, so the sandbox ends. */
static bool guest_failed(struct call *call, int error)
{
	struct sandbox *sandbox = call->sandbox;

	/* Its watcher is about to learn the real cause. */
	if (error == -ECONNRESET)
		sandbox_await(sandbox, SANDBOX_ENDING, clock_after(CAUSE_TIMEOUT));
	sandbox_end(sandbox, END_GUEST_FAULT,
		    error == -ETIMEDOUT ? "its first process stopped answering"
					: "its first process broke the protocol");
	return problem_fail(&call->problem, ERROR_SANDBOX_ENDED,
			    "the sandbox ended during the command (%s%s%s); check what the command "
			    "did, and start a new one",
			    end_cause_names[sandbox->end.cause], *sandbox->end.detail ? ": " : "",
			    sandbox->end.detail);
}

int command_open(struct call *call)
{
	int channel = guest_open_channel(call->sandbox);

	if (channel == -ECONNRESET || channel == -ETIMEDOUT)
		guest_failed(call, channel);
	else if (channel < 0)
		problem_set(&call->problem, ERROR_BUSY,
			    "the broker is short of resources (%s); try again", strerror(-channel));
	return channel < 0 ? -1 : channel;
}

/* Sends the command, and passes its streams from the guest to the caller. Returns 0 or -errno. */
static int begin(struct call *call, int channel, struct frame *frame)
{
	const struct command *command = &call->decision.command;
	struct guest_command message = { .command = *command,
					 .is_last = call->message.operation == OP_RUN };

	/* The guest tells a job's end on its control socket, with these. */
	if (command->flags & COMMAND_DETACH) {
		message.request_seq = call->seq;
		message.request_pid = (uint64_t)call->pid;
	}

	int r = guest_send_command(call->sandbox, channel, message, call->decision.profile->set);

	variables_wipe(call->message.work.command.env);
	/* The record and the copy for the guest are gone, and a command may run for days. */
	call->reserved = 0;
	call_charge(call, 0);
	if (r == 0)
		r = guest_receive_streams(call->sandbox, channel, command->flags, &call->arena,
					  frame);
	/* If the caller is gone, that shows in the wait that follows. */
	if (r == 0 && frame->fds.n)
		call->sent_descriptors |= frame_send(call->fd, LAUNCHER_VERSION, FRAME_STREAMS,
						     NULL, &frame->fds, REPLY_DEADLINE) == 0;
	fds_close(&frame->fds);
	return r;
}

/* Until the guest has something to say, the time is up, or the caller has gone. */
static enum kill_reason await_exit(struct call *call, int channel)
{
	uint64_t timeout = call->decision.command.timeout;
	int64_t timed_out = timeout ? clock_after((int64_t)timeout) : NEVER;
	/* Not even a guest that outlives its container's removal holds this thread for ever. */
	int64_t deadline = number_min(
		timed_out,
		call->sandbox->born + (int64_t)call->decision.spec.limits[LIMIT_LIFETIME] + MINUTE);
	struct pollfd watched[] = {
		[WATCH_GUEST] = { channel, POLLIN }, [WATCH_CALLER] = { call->fd }
	};

	/* It looks at least once, in case it was we who were late and not the command. */
	do
		poll(watched, ARRAY_LEN(watched), clock_left(deadline));
	while (!watched[WATCH_GUEST].revents && !watched[WATCH_CALLER].revents &&
	       clock_now() < deadline);
	if (watched[WATCH_GUEST].revents)
		return NOT_KILLED;
	return clock_now() >= timed_out ? KILLED_AT_TIMEOUT : KILLED_OTHERWISE;
}

static bool converse(struct call *call, int channel, struct exit_report *report)
{
	struct frame frame = { 0 };
	int r = begin(call, channel, &frame);
	/* Our own shortage is no reason to end the sandbox, only the command. */
	bool streams_lost = r == -EMFILE;
	enum kill_reason killed = streams_lost ? KILLED_OTHERWISE : NOT_KILLED;

	if (r < 0 && !streams_lost)
		return guest_failed(call, r);
	if (frame.type == GUEST_STREAMS)
		killed = await_exit(call, channel);
	if (killed != NOT_KILLED)
		guest_kill(call->sandbox, channel);
	if ((r = guest_receive_report(call->sandbox, channel, &call->arena, &frame, report)) < 0)
		return guest_failed(call, r);
	if (report->hit_memory)
		call->sandbox->last_memory_hit = clock_wall();
	if (streams_lost)
		return problem_fail(&call->problem, ERROR_OUTPUT_FAILED,
				    "the broker ran out of descriptors, and ended the command as "
				    "it began; try again");
	report->timed_out = killed == KILLED_AT_TIMEOUT ||
			    (report->timed_out && call->decision.command.timeout);
	report->interrupted |= killed == KILLED_OTHERWISE;
	if (report->timed_out)
		report->status = STATUS_TIMED_OUT;
	return true;
}

void command_record_exit(struct call *call, const struct exit_report *report, int64_t duration)
{
	struct notice notice = { NOTICE_EXIT };

	sandbox_describe(call->sandbox, &notice.sandbox);
	if (report)
		notice.report = *report;
	else
		notice.cause = error_words[call->problem.code];
	notice.report.request_seq = call->seq;
	notice.report.pid = (uint64_t)call->pid;
	notice.report.duration = (uint64_t)duration;
	audit_notice(&notice, true);
}

bool command_run(struct call *call, int channel, struct exit_report *report)
{
	const struct command *command = &call->decision.command;
	const int64_t began = clock_now();
	/* The main job is not counted: it may only hold its sandbox open, which is no activity. */
	const int jobs = (command->flags & (COMMAND_DETACH | COMMAND_MAIN)) == COMMAND_DETACH &&
			 call->sandbox->guest.version >= GUEST_FIRST_WITH_JOBS;

	*report = (struct exit_report){ 0 };
	sandbox_count_jobs(call->sandbox, jobs, command->timeout);

	bool ok = proxy_link_before(call->sandbox, &call->arena, command->env, &call->problem) &&
		  converse(call, channel, report);

	/* For `logs` and `wait`, the guest gives their job's age. */
	int64_t since = number_min(began, clock_now() - (int64_t)(report->duration & INT64_MAX));

	report->measured &= !(call->decision.command.flags & COMMAND_BUILTIN);

	refused_list refused =
		ok ? proxy_link_after(call->sandbox, since, call->message.operation == OP_RUN,
				      &call->arena)
		   : (refused_list){ 0 };

	if (refused.n)
		CALL_REPLY(call, FRAME_REFUSALS, refused_wire, &refused);

	/* A detached command has only just begun. */
	if (ok && !report->failure && call->decision.command.flags & COMMAND_DETACH)
		return true;
	sandbox_count_jobs(call->sandbox, -jobs, 0);
	command_record_exit(call, ok ? report : NULL, clock_now() - began);
	return ok;
}
