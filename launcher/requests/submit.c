#include "launcher/requests/submit.h"

#include "audit/redact/redact.h"
#include "launcher/base/launcher.h"
#include "launcher/output/table.h"
#include "launcher/requests/guard_link.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/remedies.h"
#include "launcher/requests/repos.h"
#include "launcher/requests/slurm.h"
#include "launcher/requests/spares.h"
#include "launcher/streams/signals.h"
#include "model/limits.h"
#include "policy/judge.h"

#include <errno.h>
#include <sys/stat.h>

#define USUAL_UMASK 022
#define MOST_NAMED 8
/* A command that is over by then does not share the processors with the making of a spare. */
#define SPARES_DELAY 25

bool warn_of_dropped_variables = true;
bool submit_leaves_spares;
int submit_guard = -1;
void (*submit_on_sandbox)(const struct sandbox_info *sandbox);

/* A name with no value is left out, unless the administrator's file has one for it. */
static variables worth_asking(const struct profile *profile, variables env)
{
	variables asked = { 0 };

	EACH(variable, env) {
		const struct held *held =
			profile ? held_named(profile->held, variable->name) : NULL;
		bool from_policy = held && *held->source;

		if (from_policy && variable->value && *variable->value && warn_of_dropped_variables)
			text_say("warning: leaving out your value of %s, since profile '%s' has "
				 "its own",
				 variable->name, profile->name);
		if (variable->value || from_policy)
			*PUSH(memory, asked) = *variable;
	}
	return asked;
}

variables variables_by_their_look(const struct profile *profile, variables env)
{
	variables marked = { 0 };

	EACH(variable, env) {
		*PUSH(memory, marked) = *variable;
		if (profile && profile->unlisted == UNLISTED_RECORD && variable->value &&
		    !strings_have(profile->plain, variable->name) &&
		    profile_variable_kind(profile, variable->name) == VARIABLE_PLAIN &&
		    redact_has_secret(memory, &(struct redactor){ 0 }, variable->value))
			marked.v[marked.n - 1].kind = VARIABLE_CREDENTIAL;
	}
	return marked;
}

pairs held_values_of_caller(const struct profile *profile, const struct request *request)
{
	const variables lists[] = { request->spec.env, request->command.env };
	pairs values = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		EACH(variable, lists[i])
			if (variable->value && *variable->value &&
			    held_named(profile->held, variable->name))
				*PUSH(memory, values) =
					(struct pair){ variable->name, variable->value };
	EACH(held, profile->held)
		if (launcher_variable(held->name))
			*PUSH(memory, values) =
				(struct pair){ held->name, launcher_variable(held->name) };
	return values;
}

/* The broker refuses a command that has a held value in it, but must be told that it is one. */
static void add_typed_held_values(const struct profile *profile, struct request *request)
{
	const pairs own = held_values_of_caller(profile, request);
	variables typed = { 0 };

	EACH(pair, own)
		if (policy_request_carries(profile, request, pair->value))
			*PUSH(memory, typed) =
				(struct variable){ pair->name, pair->value, .kind = VARIABLE_HELD,
						   .path = "" };
	if (typed.n)
		request->protection.secrets = typed;
}

/*
 * Where the profile lets TERM through, and it was not given. Few images know more types than these,
 * and the terminals that have one of their own understand xterm's.
 */
static void add_terminal_type(const struct profile *profile, variables of_sandbox,
			      struct command *command)
{
	static const char *const common[] = {
		"xterm", "xterm-256color", "tmux",  "tmux-256color", "screen", "screen-256color",
		"linux", "vt100",	   "vt220", "dumb",	     NULL
	};
	const variables lists[] = { of_sandbox, command->env };
	const char *type = launcher_variable("TERM");

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		EACH(variable, lists[i])
			if (streq(variable->name, "TERM"))
				return;
	if (type && profile_variable_kind(profile, "TERM") == VARIABLE_PLAIN &&
	    !profile_sets(profile, "TERM"))
		*PUSH(memory, command->env) =
			(struct variable){ "TERM",
					   text_index(common, type) < 0 ? "xterm-256color" : type };
}

static void warn_of_dropped(const struct profile *profile, variables env)
{
	EACH(variable, env)
		if (variable->kind == VARIABLE_DROPPED && warn_of_dropped_variables)
			text_say("warning: leaving out %s, which profile '%s' %s", variable->name,
				 profile->name,
				 profile_sets(profile, variable->name) ? "sets itself"
								       : "does not list");
}

/* Returns what to send. If that is `withheld`, `outcome->problem` is our own reason. */
static struct request check(const struct request *asked, const struct view *view,
			    struct outcome *outcome, strings *advice)
{
	bool in_sandbox = asked->operation == OP_EXEC && view->has_sandbox;
	const struct profile *profile =
		view_profile(view, in_sandbox ? view->sandbox.spec.profile : asked->spec.profile);
	struct request request = *asked;
	struct decision decision;

	request.spec.env = worth_asking(profile, variables_by_their_look(profile, asked->spec.env));
	request.command.env =
		worth_asking(profile, variables_by_their_look(profile, asked->command.env));

	if (profile && request.command.flags & COMMAND_TTY)
		add_terminal_type(profile, in_sandbox ? view->sandbox.spec.env : request.spec.env,
				  &request.command);
	if (asked->operation != OP_EXEC)
		own_image_resolve(&request.spec, view);
	if (profile)
		add_typed_held_values(profile, &request);
	if (client_check(own_client(), view, &request, &decision, &outcome->problem)) {
		if (asked->operation != OP_EXEC)
			request.spec.env = decision.spec.env;
		request.command.env = decision.command.env;
		warn_of_dropped(decision.profile, request.spec.env);
		warn_of_dropped(decision.profile, request.command.env);
		outcome->timeout = decision.command.timeout;
		outcome->timeout_is_longest =
			outcome->timeout == decision.profile->limits[LIMIT_TIMEOUT];
		return request;
	}
	if (asked->operation != OP_EXEC || in_sandbox) {
		struct request judged = request;

		if (in_sandbox)
			judged.spec = spec_as_request(&view->sandbox.spec);

		const struct remedies remedies = remedies_for(view, &judged);

		*advice = remedies_text(&remedies);
	}
	/* The broker needs that value to see the same, and to keep it out of the record. */
	if (outcome->problem.code != ERROR_HELD_VALUE_TYPED)
		client_withhold(own_client(), profile, &request);
	return request;
}

/* Then one pipe serves both, and keeps their order. */
static bool outputs_are_one(void)
{
	struct stat out, err;

	return fstat(relay_outputs[0], &out) == 0 && fstat(relay_outputs[1], &err) == 0 &&
	       out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

struct submission {
	const struct request *request;
	const struct view *view;   /* or NULL */
	const struct view *spares; /* the view, if the sandbox is to leave any */
	const struct output_tap *tap;
	struct outcome *outcome;
	int output_error;
};

static bool relay(void *context, int connection, struct fds *streams, struct problem *problem)
{
	struct submission *submission = context;
	const uint64_t timeout = submission->outcome->timeout;

	relay_begin(streams, submission->request->command.flags, submission->tap);
	if (submission->spares && !relay_until_readable(connection, clock_after(SPARES_DELAY)))
		spares_order(submission->request, submission->spares);

	bool heard = relay_until_readable(connection,
					  timeout ? clock_after((int64_t)timeout + MINUTE) : NEVER);

	submission->output_error = relay_end();
	return heard || client_found_no_broker(own_client(), ETIMEDOUT, problem);
}

static void pass_lease(void *unused, struct frame *frame)
{
	(void)unused;
	/* If this fails, the lease is closed, and the broker gives the sandbox up. */
	frame_send(submit_guard, GUARD_VERSION, GUARD_LEASE,
		   &WIRE_OF(frame->body.data, frame->size), &frame->fds, clock_after(MINUTE));
	fds_close(&frame->fds);
}

static void take_sandbox(void *context, const struct sandbox_info *sandbox)
{
	const struct submission *submission = context;

	submission->outcome->sandbox = *sandbox;
	if (submit_on_sandbox)
		submit_on_sandbox(&submission->outcome->sandbox);
	if (submission->request->spec.limits[LIMIT_DISK] && !sandbox->disk_enforced)
		text_say("warning: the disk limit is not enforced, because the engine's storage "
			 "has no quotas; see 'gangway status'");
	if (submission->view)
		user_say_if_ignored(&submission->request->spec, sandbox, submission->view);
	EACH(group, sandbox->owner.groups)
		if (group->gid > MAX_ENGINE_ID && sandbox->spec.identity == IDENTITY_CALLER)
			text_say("warning: the sandbox is not in your group %u, because the engine "
				 "takes no id above %d",
				 group->gid, MAX_ENGINE_ID);
}

static bool converse(struct submission submission)
{
	const struct work_hooks hooks = { &submission, take_sandbox, pass_lease, relay };
	struct outcome *outcome = submission.outcome;
	struct work_result result;
	bool ok = client_work(own_client(), submission.request, &hooks, &result, &outcome->problem);
	OWNED_FD int guard = result.guard ? guard_connect(result.guard) : -1;

	guard_catch_up(submission.request->operation == OP_EXEC ? guard : submit_guard,
		       &outcome->notes);
	if (ok && submission.output_error)
		return problem_fail(&outcome->problem, ERROR_OUTPUT_FAILED,
				    "the command's output was lost: %s; check where it goes",
				    strerror(submission.output_error));
	outcome->report = result.report;
	outcome->refused = result.refused;
	if (result.is_left_over)
		text_say("warning: the sandbox is not removed yet; the broker will do that once it "
			 "is back");
	return ok;
}

/* So that what it makes in a shared directory is as open as what its caller makes. */
static void add_umask(struct command *command)
{
	command->umask = umask(0);
	umask(command->umask);
	if (command->umask != USUAL_UMASK && !(command->flags & COMMAND_BUILTIN))
		command->flags |= COMMAND_UMASK;
}

static void show_what_uses_the_quota(struct problem *problem)
{
	struct problem fuller;
	sandbox_infos list = { 0 };
	strings users = { 0 };

	if (!client_list(own_client(), (struct list_request){ 0 }, &list, &fuller) || !list.n)
		return;
	EACH(info, list)
		if (users.n < MOST_NAMED)
			strings_add(memory, &users,
				    format("%.40s (cpus %s, memory %s, %s)", info->name,
					   limit_format(memory, LIMIT_CPUS,
							info->spec.limits[LIMIT_CPUS]),
					   limit_format(memory, LIMIT_MEMORY,
							info->spec.limits[LIMIT_MEMORY]),
					   info->running ? "busy"
							 : format("idle for %s",
								  duration_text(info->idle))));
	if (list.n > users.n)
		strings_add(memory, &users, format("and %zu more", list.n - users.n));
	problem_set(&fuller, problem->code, "%s. It is used by: %s", problem->message,
		    strings_join(memory, users, ", "));
	memcpy(problem->message, fuller.message, sizeof problem->message);
}

/* The broker reads no rule, so it cannot tell that --repo would narrow nothing. */
static bool repos_would_bind(const struct view *view, const struct spec_request *spec,
			     struct problem *problem)
{
	const struct profile *profile =
		spec->options.repos.n ? view_profile(view, spec->profile) : NULL;

	if (profile)
		repos_warn_of_misfits(profile, spec->options.repos);
	return !profile || repos_are_honoured(profile) ||
	       problem_fail(
		       problem, ERROR_BAD_USAGE,
		       "--repo would narrow nothing, since no credential of profile '%s' has a git "
		       "rule or a command; leave it out, or ask the administrator for one",
		       profile->name);
}

bool submit_request(const struct request *asked, const struct view *view,
		    const struct output_tap *tap, struct outcome *outcome)
{
	*outcome = (struct outcome){ .asked_of = asked->name,
				     .timeout = asked->command.timeout,
				     .report = { .cwd = "", .subject = "" } };

	struct view fetched;
	strings advice = { 0 };

	if (!view && asked->command.flags & COMMAND_TTY && asked->operation == OP_EXEC &&
	    client_view(own_client(), asked->name, &fetched, &(struct problem){ 0 }) &&
	    fetched.has_sandbox)
		view = &fetched; /* for TERM */

	if (view && !repos_would_bind(view, &asked->spec, &outcome->problem))
		return false;

	struct request request = view ? check(asked, view, outcome, &advice) : *asked;
	const struct problem own = outcome->problem;

	if (request.command.flags & COMMAND_TTY)
		terminal_size(&request.command);
	if (request.operation != OP_START && outputs_are_one())
		request.command.flags |= COMMAND_MERGE;
	add_umask(&request.command);

	const struct profile *profile = view ? view_profile(view, request.spec.profile) : NULL;
	const struct view *spares =
		submit_leaves_spares && profile && profile->spares ? view : NULL;

	if (converse((struct submission){ &request, view, spares, tap, outcome })) {
		if (request.operation == OP_RUN || request.operation == OP_START)
			slurm_warn_without_allocation(&request.spec.options);
		/* Again, since those of a long command's start may have ended by now. */
		if (spares)
			spares_order(&request, spares);
		return true;
	}
	EACH(note, outcome->notes)
		text_say("%s", *note);
	problem_advice = outcome->problem.code == own.code ? advice : (strings){ 0 };
	if (outcome->problem.code == ERROR_NO_ALLOCATION)
		slurm_explain_absence(&outcome->problem);
	if (outcome->problem.code == ERROR_WRONG_IDENTITY && profile &&
	    options_need_share(&request.spec.options))
		remedies_blame_devices(profile, &outcome->problem);
	if (outcome->problem.code == ERROR_QUOTA_EXCEEDED &&
	    !text_ends_with(outcome->problem.rule, ".devices"))
		show_what_uses_the_quota(&outcome->problem);
	if (request.spec.options.base && strstr(outcome->problem.message, "No such image"))
		problem_set(&outcome->problem, ERROR_IMAGE_MISSING,
			    "the engine has lost the files of %.300s, as by a prune or a change of "
			    "engine; run 'gangway rmi %.300s' and 'gangway rmi --cache', and make "
			    "it again",
			    request.spec.image, request.spec.image);
	/* Some of our reasons, such as a value's size, the broker cannot see without the values. */
	if (request.withheld && outcome->problem.code == ERROR_POLICY_CHANGED &&
	    (own.code == ERROR_TOO_LARGE || own.code == ERROR_BAD_VALUE ||
	     own.code == ERROR_NO_SUCH_SANDBOX))
		outcome->problem = own;
	return false;
}
