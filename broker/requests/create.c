/*
 * run, start and prepare: the requests that make a sandbox. Nothing starts before its record is on
 * disk.
 */
#include "broker/engine/engine.h"
#include "broker/requests/command.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/spares.h"
#include "common/prompt.h"

/* As Docker does: another entrypoint also drops the image's CMD. */
static bool complete_argv(struct call *call, const struct image_info *image)
{
	struct command *command = &call->decision.command;
	const strings arguments =
		command->argv.n || command->entrypoint ? command->argv : image->cmd;
	/* An entrypoint of one empty word is how an image says that it has none. */
	const bool has_entrypoint =
		!command->entrypoint && (image->entrypoint.n != 1 || *image->entrypoint.v[0]);
	strings argv = has_entrypoint ? image->entrypoint : (strings){ 0 };

	if (call->message.operation != OP_RUN && !(command->flags & COMMAND_MAIN)) {
		*command = (struct command){ .workdir = "" };
		return true;
	}
	/* A list that grows by doubling takes up to four times its size in all. */
	if (!call_charge(call, 4 * (1 + argv.n + arguments.n) * sizeof *argv.v))
		return false;
	if (command->entrypoint && *command->entrypoint)
		strings_add(&call->arena, &argv, command->entrypoint);
	EACH(word, arguments)
		strings_add(&call->arena, &argv, *word);
	command->argv = argv;
	if (command->flags & COMMAND_MAIN)
		command->timeout = 0; /* the sandbox's lifetime bounds it */
	return argv.n ||
	       problem_fail(&call->problem, ERROR_NO_COMMAND,
			    "the image has no command of its own; give one after its name");
}

static bool record(struct launch *launch, enum record_kind kind)
{
	struct call *call = launch->context;

	call->sandbox = launch->sandbox;
	call->resource = launch->resource;
	return call_commit(call, kind ? kind : call->record_kind, &launch->info, NULL);
}

static bool check_links(struct call *call)
{
	EACH(link, call->decision.spec.options.links)
		if (!call_check_link(call, link->sandbox))
			return false;
	return true;
}

/*
 * The launch refuses any other request too, but only if the container is still there by then. So
 * its image must not be taken on the word of an ID alone.
 */
static bool names_its_image(const struct call *call, const struct resource *container)
{
	const struct sandbox_info *last = &container->container.sandbox;
	const struct spec_options *asked = &call->decision.spec.options;

	return call_sees(call, container->parent) && asked->kept_use != KEPT_FIRST_RUN &&
	       streq(last->image, call->decision.image) &&
	       streq(text_or_empty(last->spec.options.base), text_or_empty(asked->base));
}

/* A container keeps the image that it was made from, though the name may have moved on. */
static bool find_image(struct call *call, bool may_pull, struct image_info *image)
{
	const char *kept = call->decision.spec.options.kept;
	OWNED_HOLDINGS struct holdings holdings = { 0 };

	if (kept && !holdings_read(&holdings, call->caller.uid, &call->problem))
		return false;

	const struct resource *found =
		kept ? resources_find(holdings.all, RESOURCE_CONTAINER, kept) : NULL;
	struct problem problem;

	if (found && !names_its_image(call, found))
		found = NULL;
	if (found && call_find_image_of(call, &found->container.sandbox, image, &problem))
		return true;
	if (!found || problem.code == ERROR_IMAGE_MISSING)
		return call_find_image(call, may_pull, image);
	call->problem = problem;
	return false;
}

/* On success, `call->sandbox` is ready, unless it was a spare. */
static bool create(struct call *call)
{
	bool is_spare = call->message.operation == OP_PREPARE;
	OWNED_PEER_FD int parents_guard = -1;
	struct image_info image;

	if (!command_check_flags(call) || !call_inherit_guard(call, &parents_guard) ||
	    !call_decide(call) || !check_links(call) || !find_image(call, !is_spare, &image) ||
	    !complete_argv(call, &image))
		return false;

	struct launch launch = { .arena = &call->arena,
				 .caller = &call->caller,
				 .caller_fd = call->fd,
				 .guard_fd = call->parent ? parents_guard : call->fd,
				 .request = &call->message.work,
				 .decision = &call->decision,
				 .policy = &call->policy->policy,
				 .quotas = { &call->decision.grant->quota,
					     &call->policy->policy.host,
					     call->decision.profile->spares },
				 .image = &image,
				 .record = record,
				 .context = call,
				 .problem = &call->problem };
	bool ok = is_spare ? spares_keep(&launch) : spares_take_or_launch(&launch);

	call->sandbox = launch.sandbox;
	call->sent_descriptors = launch.sent_descriptors;
	if (parents_guard >= 0)
		call->to_guard.v[call->to_guard.n++] = fd_move(&parents_guard);
	call->needs_no_denial = launch.sandbox && launch.sandbox->on_record;
	return ok;
}

static bool tell_caller(void *call, const char *why)
{
	return CALL_REPLY((struct call *)call, FRAME_PROGRESS, wire_string, &why);
}

static bool create_for_caller(struct call *call)
{
	engine_waiter = (struct engine_waiter){ tell_caller, call };

	bool ok = create(call);

	engine_waiter = (struct engine_waiter){ 0 };
	return ok;
}

/* Its launcher waits for no answer. Each spare keeps one of its owner's connections. */
bool request_prepare(struct call *call)
{
	call->message.work.name = "";
	call->message.work.command = (struct command){ .workdir = "" };
	call->message.work.spec.env.n = call->message.work.protection.secrets.n = 0;
	call->message.work.spec.options.joins.n = 0;

	bool ok = create(call);

	/* Having enough spares already is normal, so record no denial. */
	call->needs_no_denial = call->problem.code == ERROR_QUOTA_EXCEEDED;
	return ok;
}

static bool announce(struct call *call)
{
	struct sandbox_info info;

	sandbox_describe(call->sandbox, &info);
	info = call_show_sandbox(call, info);
	return CALL_REPLY(call, FRAME_SANDBOX, sandbox_wire, &info);
}

/* The command that came with a new sandbox, and is on the same record. */
static bool run_first_command(struct call *call, struct exit_report *report)
{
	if (!sandbox_begin_command(call->sandbox))
		return problem_fail(&call->problem, ERROR_SANDBOX_ENDED,
				    "the sandbox ended as it started (%s); start it again",
				    end_cause_names[call->sandbox->end.cause]);

	OWNED_PEER_FD int channel = command_open(call);
	bool ok = channel >= 0 && command_run(call, channel, report);

	sandbox_end_command(call->sandbox);
	return ok;
}

/* The wait keeps the caller's next request from finding its quota still in use. */
static void discard(struct call *call, enum end_cause cause)
{
	sandbox_end(call->sandbox, cause, NULL);
	sandbox_await(call->sandbox, SANDBOX_GONE, REMOVAL_DEADLINE);
}

/* The launcher can go once nothing runs. Its connection counts until the removal is over. */
static void release_early(struct call *call)
{
	sandbox_end(call->sandbox, END_FINISHED, NULL);
	if (!guest_has_died(call->sandbox, clock_after(SECOND)))
		return;
	table_unlist(call->sandbox);
	call_send(call, FRAME_DONE, &WIRE_OF("", 0));
}

bool request_run(struct call *call)
{
	struct exit_report report;

	if (!create_for_caller(call))
		return false;

	bool ok = announce(call) && run_first_command(call, &report) &&
		  CALL_REPLY(call, FRAME_EXIT, command_wire_report, &report);

	if (ok && call->decision.profile->spares)
		release_early(call);
	discard(call, END_FINISHED);
	return ok;
}

bool request_start(struct call *call)
{
	struct exit_report report = { 0 };

	if (!create_for_caller(call))
		return false;

	bool ok = announce(call) &&
		  (!call->decision.command.argv.n || run_first_command(call, &report));

	/* Remove it if the caller never learned its name, or its main command did not start. */
	if (!ok || report.failure)
		discard(call, END_FAILED);
	return ok &&
	       (!report.failure || CALL_REPLY(call, FRAME_EXIT, command_wire_report, &report));
}
