/*
 * Has a request put on record. The formatter reads the caller's text, and we do not. It gets hashes
 * and fingerprints of the variables' values, which themselves stay here.
 */
#include "broker/clients/formatter.h"
#include "broker/clients/logger.h"
#include "broker/host/keys.h"
#include "broker/requests/call.h"
#include "policy/judge.h"

/* Until the policy has said which values are secret, all of them are. */
static variables conceal(struct call *call, struct arena *arena, variables env,
			 struct request_event *event)
{
	const struct profile *profile = call->decision.profile;
	bool denied = event->problem.code != ERROR_NONE;
	variables shown = { 0 };
	struct secret secret;

	EACH(variable, env) {
		struct variable *copy = PUSH(arena, shown);

		*copy = *variable;
		copy->value = variable->value && !denied ? keys_fingerprint(arena, variable->value)
							 : NULL;
		/* Only a minted one is the administrator's and empty. */
		if (copy->value && !*variable->value && variable->source == SOURCE_POLICY &&
		    variable->kind == VARIABLE_HELD)
			copy->value = "";
		if (denied && profile_may_be_secret(profile, variable->name) &&
		    secret_of(variable, &secret))
			*PUSH(arena, event->secrets) = secret;
	}
	return shown;
}

/* Fills in the event's profile and image, and replaces each variable's value by its fingerprint. */
static void add_subject(struct call *call, struct arena *arena, struct request_event *event)
{
	const struct decision *decision = &call->decision;
	const bool is_denied = event->problem.code != ERROR_NONE;
	struct message *message = &event->message;
	struct request *work = &message->work;

	if (operation_is_work(message->operation)) {
		event->profile = work->spec.profile;
		event->image = work->spec.image;
		event->allocation = work->spec.options.allocation;
		event->devices = work->spec.options.devices;
		/* A running sandbox's own variables are names only. */
		if (message->operation != OP_EXEC)
			work->spec.env = conceal(call, arena, work->spec.env, event);
		work->command.env = conceal(call, arena, work->command.env, event);
		work->protection.secrets = conceal(
			call, arena, is_denied ? work->protection.secrets : decision->file_secrets,
			event);
		/* Their texts hold values. */
		work->protection.covers.n = work->description.size = 0;
	} else if (message->operation == OP_GUARD) {
		message->guard.secrets =
			conceal(call, arena,
				is_denied ? message->guard.secrets : decision->file_secrets, event);
	} else if (message->operation == OP_PULL || message->operation == OP_TAG) {
		const struct image_request *image =
			message->operation == OP_TAG ? &message->tag.image : &message->image;

		event->profile = image->profile;
		event->image = image->name;
	} else if (message->operation == OP_CREATE) {
		event->profile = message->create.profile;
	}
	if (decision->profile)
		event->profile = decision->profile->name;
	if (decision->image)
		event->image = decision->image;
}

/* Adds who asked, and what to keep out of the record. The answer lies in `arena`. */
static bool format(struct call *call, struct arena *arena, struct request_event *event,
		   struct formatted *formatted, struct problem *problem)
{
	const struct decision *decision = &call->decision;

	event->policy = call->policy->policy.hash;
	event->uid = call->caller.uid;
	event->user = call->caller.name;
	event->pid = (uint32_t)call->pid;
	event->change = call->change;
	event->approval = call->approval;
	if (event->kind == RECORD_RESOURCE)
		event->resource = call->resource;
	if (call->sandbox)
		sandbox_secrets(call->sandbox, arena, &event->secrets);
	if (call->parent)
		sandbox_secrets(call->parent, arena, &event->secrets);
	event->parent = call_parent_id(call);
	add_subject(call, arena, event);
	EACH(profile, call->policy->policy.profiles) {
		if (decision->profile && decision->profile != profile)
			continue;
		EACH(name, profile->credentials)
			strings_add(arena, &event->listed_names, *name);
		EACH(held, profile->held) {
			strings_add(arena, &event->listed_names, held->name);
			/* A refusal would confirm a guess at the administrator's value. */
			if (!*held->source)
				strings_add(arena, &event->held_names, held->name);
		}
	}
	return formatter_ask_request(arena, event, formatted, problem);
}

bool call_commit(struct call *call, enum record_kind kind, const struct sandbox_info *sandbox,
		 pairs *traces)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct request_event event = { kind, .message = call->message };
	struct formatted formatted;

	if (sandbox)
		event.sandbox = *sandbox;
	if (sandbox && operation_is_work(call->message.operation)) {
		event.sandbox.container =
			kind == RECORD_EXEC ? "" : call->sandbox->process.container;
		event.message.work.spec.env = call->decision.spec.env;
		event.message.work.command = call->decision.command;
	}
	if (!format(call, traces ? &call->arena : &scratch, &event, &formatted, &call->problem))
		return false;
	/* The policy sees only the request's own values. The formatter knows the sandbox's too. */
	if (*formatted.typed_held)
		return problem_fail(&call->problem, ERROR_HELD_VALUE_TYPED, HELD_VALUE_TYPED,
				    formatted.typed_held, formatted.typed_held);
	if (traces)
		*traces = formatted.traces;
	if (!call_charge(call, scratch.size))
		return false;

	/*
	 * Stop waiting if the sandbox ends, except for a guard's report or a revocation: those have
	 * happened anyway.
	 */
	const bool is_revoked = kind == RECORD_APPROVAL && call->message.approval.revokes;
	const bool may_cancel = call->sandbox && call->message.operation != OP_GUARD && !is_revoked;
	/* What a sandbox asks for must not keep its owner from working. */
	const enum audit_budget budget = is_revoked	? BUDGET_NONE
					 : call->parent ? BUDGET_TRAFFIC
							: BUDGET_WORK;

	call->seq =
		audit_commit((struct audit_charge){ call->caller.uid, budget }, formatted.members,
			     may_cancel ? &call->sandbox->ending : NULL, &call->problem);
	return call->seq != 0;
}

bool call_record_refusal(struct call *call, enum record_kind kind)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const bool has_request = kind != RECORD_UNREAD;
	struct request_event event = { kind, .problem = call->problem };
	/* Uids without an account, such as a user's subordinate ones, have one share together. */
	const struct audit_charge charge = { *call->caller.name ? call->caller.uid : NO_UID,
					     BUDGET_DENIALS };
	struct formatted formatted;

	if (has_request)
		event.message = call->message;
	/* The credentials of a sandbox that has gone can no longer be recognised. */
	event.without_command = call->message.operation == OP_EXEC && !call->sandbox;
	/*
	 * Charge one byte first, so that a user whose budget is spent costs the formatter nothing.
	 * An empty text only counts the denial. So it is for a record that cannot be formatted, and
	 * for a connection that was kept for stopping, which must not wait for the formatter.
	 */
	return audit_note_and_wait(charge, has_request || !call->only_to_stop ? "." : "") &&
	       audit_note_and_wait(
		       charge, format(call, &scratch, &event, &formatted, &(struct problem){ 0 })
				       ? formatted.members
				       : "");
}
