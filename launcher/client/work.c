/* The launcher's own check of a request for work, and the conversation that sees it through. */
#include "launcher/client/client.h"

#include "audit/redact/redact.h"
#include "policy/image.h"
#include "policy/judge.h"

#define REPLY_TIMEOUT (6 * MINUTE)

const struct profile *view_profile(const struct view *view, const char *name)
{
	const struct grant *grant = view->policy.grants.v;

	return grant && grant->profiles.n
		       ? policy_profile(&view->policy, *name ? name : grant->profiles.v[0])
		       : NULL;
}

bool client_check(const struct client *client, const struct view *view,
		  const struct request *request, struct decision *decision, struct problem *problem)
{
	struct request judged = *request;

	if (request->operation == OP_EXEC && !view->has_sandbox)
		return problem_fail(problem, ERROR_NO_SUCH_SANDBOX,
				    "you had no sandbox '%.128s' yet; try again", request->name);
	if (request->operation == OP_EXEC)
		judged.spec = spec_as_request(&view->sandbox.spec);
	return policy_decide(client->arena, &view->policy, &view->caller, &judged, decision,
			     problem);
}

/* Adds to `known` the values that may be secret. */
static variables names_only(struct arena *arena, const struct profile *profile, variables env,
			    secrets *known)
{
	variables names = { 0 };
	struct secret secret;

	EACH(variable, env) {
		*PUSH(arena, names) =
			(struct variable){ variable->name, NULL, variable->source, VARIABLE_PLAIN };
		if ((variable_is_secret(variable->kind) ||
		     profile_may_be_secret(profile, variable->name)) &&
		    secret_of(variable, &secret))
			*PUSH(arena, *known) = secret;
	}
	return names;
}

static const char *without(struct arena *arena, secrets known, const char *text)
{
	return redact_values(arena, known, (strings){ &text, 1 }).v[0];
}

/*
 * A slip such as `-e TOKEN "$TOKEN" debian` makes a value the name of an image. What the profile
 * offers is no secret, and stays, so that the broker finds the same reason to refuse.
 */
static void withhold_choices(struct arena *arena, const struct profile *profile, secrets known,
			     struct spec_request *spec)
{
	if (!profile)
		spec->profile = without(arena, known, spec->profile);
	if (!spec->options.base && (!profile || !image_is_allowed(spec->image, profile->images)))
		spec->image = without(arena, known, spec->image);
	if (text_index(identity_names, spec->identity) < 0)
		spec->identity = without(arena, known, spec->identity);
	if (text_index(network_names, spec->network) < 0)
		spec->network = without(arena, known, spec->network);
}

/* The broker cannot redact a value that it never gets, so that is done here. */
void client_withhold(const struct client *client, const struct profile *profile,
		     struct request *request)
{
	struct arena *arena = client->arena;
	const pairs labels = request->spec.labels;
	const text_places places = options_texts(arena, &request->spec.options);
	secrets known = { 0 };

	request->withheld = true;
	request->protection = (struct protection){ 0 };
	request->spec.env = names_only(arena, profile, request->spec.env, &known);
	request->command.env = names_only(arena, profile, request->command.env, &known);
	request->command.argv = redact_values(arena, known, request->command.argv);
	request->command.check = redact_values(arena, known, request->command.check);
	request->command.workdir = without(arena, known, request->command.workdir);
	if (request->operation != OP_EXEC)
		withhold_choices(arena, profile, known, &request->spec);
	request->spec.labels = (pairs){ 0 };
	EACH(label, labels)
		*PUSH(arena, request->spec.labels) =
			(struct pair){ label->name, without(arena, known, label->value) };
	EACH(place, places)
		**place = without(arena, known, **place);
}

/* For every reply but the last. */
static bool take_reply(const struct request *request, const struct work_hooks *hooks,
		       int connection, struct frame *frame, struct work_result *result,
		       struct problem *problem)
{
	struct sandbox_info sandbox = { 0 };

	if (frame->type == FRAME_STREAMS && hooks->on_streams &&
	    frame->fds.n == command_stream_count(request->command.flags))
		return hooks->on_streams(hooks->context, connection, &frame->fds, problem);
	if (frame->type == FRAME_LEASE && hooks->on_lease) {
		hooks->on_lease(hooks->context, frame);
		return true;
	}
	fds_close(&frame->fds);
	if (LAUNCHER_READ(frame, FRAME_SANDBOX, sandbox_wire, &sandbox)) {
		if (hooks->on_sandbox)
			hooks->on_sandbox(hooks->context, &sandbox);
		return true;
	}
	return LAUNCHER_READ(frame, FRAME_GUARD, wire_string, &result->guard) ||
	       LAUNCHER_READ(frame, FRAME_REFUSALS, refused_wire, &result->refused) ||
	       client_garbled(problem);
}

bool client_work(const struct client *client, const struct request *request,
		 const struct work_hooks *hooks, struct work_result *result,
		 struct problem *problem)
{
	OWNED_FD int connection = client_send(
		client, &(struct message){ request->operation, .work = *request }, problem);
	struct frame frame;

	*result = (struct work_result){ .report = { .cwd = "", .subject = "" } };
	while (connection >= 0 && client_next(client, connection, REPLY_TIMEOUT, &frame, problem)) {
		if (frame.type == FRAME_DONE)
			return true;
		if (LAUNCHER_READ(&frame, FRAME_EXIT, command_wire_report, &result->report)) {
			/*
			 * The command's status stands, whatever becomes of its sandbox's removal.
			 */
			result->is_left_over = request->operation != OP_EXEC &&
					       !client_next(client, connection, REPLY_TIMEOUT,
							    &frame, &(struct problem){ 0 });
			return true;
		}
		if (!take_reply(request, hooks, connection, &frame, result, problem))
			return false;
	}
	return false;
}
