/*
 * What the broker tells a sandbox's proxy link: the rules, the held values, and when a command
 * begins and ends. No traffic comes here. proxy_link_requests.c passes the proxy's events on
 * unparsed.
 */
#include "broker/sandbox/proxy_link.h"

#include "broker/host/host.h"
#include "broker/host/keys.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/table.h"
#include "broker/state/policy_in_force.h"
#include "common/prompt.h"
#include "common/threads.h"
#include "model/engine.h"
#include "policy/approvals.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* Each is a little more than the link gives itself. */
#define LONG_TIMEOUT (12 * SECOND)
#define END_TIMEOUT (4 * SECOND)
#define REPLY_TIMEOUT (2 * SECOND)
#define RENEWAL_PAUSE 100 /* a link that keeps dying must not keep us busy */
#define MAX_ANSWER (32 * KIB)

static struct held_value describe(struct arena *arena, const struct sandbox_info *sandbox,
				  const struct held *held, const char *value)
{
	return (struct held_value){ arena_string(arena, held->name),
				    keys_placeholder(arena, sandbox, held, value), value,
				    keys_fingerprint(arena, value), *held->source != 0 };
}

static const char *how_to_ask(struct arena *arena, const struct sandbox_info *sandbox,
			      const char *approvers)
{
	return *approvers
		       ? arena_format(arena,
				      "a member of the group %s can run this on the host: gangway "
				      "allow %.12s",
				      approvers, sandbox->id)
		       : arena_format(
				 arena,
				 "the sandbox's owner can run this on the host: gangway allow %s",
				 sandbox->name);
}

/* A child has its parent's. */
static void add_approvals(struct arena *arena, struct sandbox *sandbox, const struct policy *policy,
			  const struct on_request *on_request, struct link_config *config)
{
	struct sandbox *parent = children_find_parent(sandbox);
	struct sandbox_info info;

	sandbox_describe(parent ? parent : sandbox, &info);
	info = sandbox_copy_info(arena, &info);
	sandbox_release(parent);
	config->on_request = on_request->hosts;
	config->advice = how_to_ask(arena, &info, on_request->approvers);
	config->approvals = policy_approvals_in_force(arena, policy, &info, clock_wall());
}

/* Under the link's lock. A link that does not take a message is ended, and another started. */
static void configure(struct sandbox *sandbox, uint8_t type, struct link_config config, int channel)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_POLICY struct policy_in_force *now = policy_hold();
	struct sandbox_info info;

	sandbox_describe(sandbox, &info);

	const struct profile *profile = policy_profile(&now->policy, info.spec.profile);

	if (profile) {
		config.egress = profile->egress;
		config.held = profile->held;
	}
	if (profile && profile->on_request.hosts.n)
		add_approvals(&arena, sandbox, &now->policy, &profile->on_request, &config);
	config.credentials = info.credentials;
	config.repos = info.spec.options.repos;
	config.guest_version = sandbox->guest.version;
	config.created = info.created;
	config.on_record = sandbox->on_record;
	keys_copy_fingerprint_key(config.fingerprint_key);
	EACH(held, config.held)
		if (*held->source && config.on_record && strings_have(info.credentials, held->name))
			*PUSH(&arena, config.policy_values) =
				describe(&arena, &info, held, policy_value_of(&arena, now, held));
	config.policy_serial = sandbox->proxy_link.policy_serial = now->serial;

	struct wire body = WIRE_ENCODE(&arena, link_config_wire, &config);

	if (frame_send(sandbox->proxy_link.fd, HELPER_VERSION, type, &body,
		       &(struct fds){ { channel }, channel >= 0 }, clock_after(REPLY_TIMEOUT)) < 0)
		shutdown(sandbox->proxy_link.fd, SHUT_RDWR);
}

static int64_t timeout_for(const struct link_config *config, uint8_t type)
{
	if (type == LINK_END)
		return END_TIMEOUT;
	return type == LINK_BEFORE || config->is_last ? LONG_TIMEOUT : REPLY_TIMEOUT;
}

static bool ask(struct sandbox *sandbox, uint8_t type, struct link_config config,
		struct arena *arena, struct frame *answer)
{
	int ends[2];

	if (!sandbox->proxy_link.started ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;

	OWNED_FD int ours = ends[0];

	pthread_mutex_lock(&sandbox->proxy_link.mutex);
	configure(sandbox, type, config, ends[1]);
	pthread_mutex_unlock(&sandbox->proxy_link.mutex);
	close(ends[1]);

	int r = frame_receive(ours, arena, MAX_ANSWER, false,
			      clock_after(timeout_for(&config, type)), answer);

	HOLD(&sandbox->proxy_link.mutex);
	if (r == -ETIMEDOUT)
		shutdown(sandbox->proxy_link.fd, SHUT_RDWR);
	return r == 0;
}

void proxy_link_update(struct sandbox *sandbox)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();

	HOLD(&sandbox->proxy_link.mutex);
	if (sandbox->proxy_link.started && sandbox->proxy_link.policy_serial != now->serial)
		configure(sandbox, LINK_CONFIG, (struct link_config){ 0 }, -1);
}

/*
 * Puts a placeholder in place of each held value, and moves the value into `config`. A reload may
 * have changed what a name is since it was judged. Such a value is left out.
 */
static void take_held_values(const struct sandbox_info *sandbox, struct arena *arena,
			     variables judged, struct link_config *config)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();
	const struct profile *profile = policy_profile(&now->policy, sandbox->spec.profile);

	EACH(variable, judged) {
		if (variable->kind != VARIABLE_HELD)
			continue;

		const struct held *held =
			profile ? held_named(profile->held, variable->name) : NULL;
		const struct held_value value =
			held ? describe(arena, sandbox, held, text_or_empty(variable->value))
			     : (struct held_value){ .placeholder = "" };

		strings_add(arena, &config->given, variable->name);
		if (held && !value.from_policy)
			*PUSH(arena, config->values) = value;
		*variable = (struct variable){ variable->name, value.placeholder,
					       .kind = VARIABLE_PLAIN };
	}
}

bool proxy_link_before(struct sandbox *sandbox, struct arena *arena, variables judged,
		       struct problem *problem)
{
	struct link_config config = { 0 };
	struct sandbox_info info;
	bool needed = sandbox_describe(sandbox, &info) == SANDBOX_STARTING, is_ready = false;
	struct frame answer;

	take_held_values(&info, arena, judged, &config);
	if (info.spec.network != NETWORK_PROXY)
		return true;

	bool ready = ask(sandbox, LINK_BEFORE, config, arena, &answer) &&
		     FRAME_READ(&answer, HELPER_VERSION, LINK_BEFORE, wire_bool, &is_ready) &&
		     is_ready;

	/* Other commands run without a network, so that files can be saved, and are told later. */
	return ready || !(needed || config.given.n) ||
	       problem_fail(problem, ERROR_PROXY_UNAVAILABLE, NO_PROXY);
}

void proxy_links_hand_over(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	const sandbox_list all = table_list(&arena, NULL, false);
	int64_t deadline = clock_after(LONG_TIMEOUT);

	EACH(sandbox, all) {
		struct sandbox_info info;

		if (sandbox_describe(*sandbox, &info) == SANDBOX_READY && info.credentials.n &&
		    clock_now() < deadline)
			ask(*sandbox, LINK_BEFORE, (struct link_config){ 0 }, &arena,
			    &(struct frame){ 0 });
		sandbox_release(*sandbox);
	}
}

void proxy_links_follow_approvals(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	const sandbox_list children = children_list(&arena, sandbox);

	ask(sandbox, LINK_BEFORE, (struct link_config){ 0 }, &arena, &(struct frame){ 0 });
	EACH(child, children) {
		/* One that is still starting gets them with its first command. */
		if (sandbox_await(*child, SANDBOX_READY, 0) == SANDBOX_READY)
			ask(*child, LINK_BEFORE, (struct link_config){ 0 }, &arena,
			    &(struct frame){ 0 });
		sandbox_release(*child);
	}
}

const char *proxy_link_value(struct sandbox *sandbox, struct arena *arena, struct pair placeholder)
{
	const char *value = NULL;
	struct frame answer;

	return ask(sandbox, LINK_VALUE, (struct link_config){ .wanted = placeholder }, arena,
		   &answer) && FRAME_READ(&answer, HELPER_VERSION, LINK_VALUE, wire_if_given,
					  &value)
		       ? value
		       : NULL;
}

strings proxy_link_lost_names(struct sandbox *sandbox, struct arena *arena)
{
	strings names = { 0 };

	HOLD(&sandbox->proxy_link.mutex);
	for (char *rest = arena_string(arena, sandbox->proxy_link.lost); rest && *rest;)
		strings_add(arena, &names, strsep(&rest, " "));
	return names;
}

static refused_list refusals_in(struct frame *answer, uint8_t type)
{
	refused_list refused = { 0 };

	return FRAME_READ(answer, HELPER_VERSION, type, refused_wire, &refused)
		       ? refused
		       : (refused_list){ 0 };
}

refused_list proxy_link_after(struct sandbox *sandbox, int64_t since, bool is_last,
			      struct arena *arena)
{
	struct frame answer;

	if (!ask(sandbox, LINK_AFTER, (struct link_config){ .since = since, .is_last = is_last },
		 arena, &answer))
		return (refused_list){ 0 };
	return refusals_in(&answer, LINK_AFTER);
}

refused_list proxy_link_refusals(struct sandbox *sandbox, struct arena *arena)
{
	struct frame answer;

	return ask(sandbox, LINK_REFUSALS, (struct link_config){ 0 }, arena, &answer)
		       ? refusals_in(&answer, LINK_REFUSALS)
		       : (refused_list){ 0 };
}

refused_list proxy_link_end(struct sandbox *sandbox, struct arena *arena)
{
	struct frame answer = { 0 };

	/* If the link has just died, the next must hear this, or the worker keeps the values. */
	for (int tries = 2; sandbox->proxy_link.started && tries-- &&
			    !ask(sandbox, LINK_END, (struct link_config){ 0 }, arena, &answer);)
		poll(NULL, 0, 2 * RENEWAL_PAUSE);
	HOLD(&sandbox->proxy_link.mutex);
	sandbox->proxy_link.ended = true;
	shutdown(sandbox->proxy_link.fd, SHUT_RDWR);
	return refusals_in(&answer, LINK_END);
}

/* Even a sandbox that is ending gets one, to collect what the proxy has counted. */
static bool renew(struct sandbox *sandbox)
{
	OWNED_PEER_FD int guest = sandbox->guest.version <= GUEST_LAST_WITH_LISTENERS
					  ? guest_open_channel(sandbox)
					  : -1;

	HOLD(&sandbox->proxy_link.mutex);
	fd_drop(&sandbox->proxy_link.fd);
	if (sandbox->proxy_link.ended)
		return false;
	sandbox->proxy_link.fd = socket_open_channel(host.proxy_link, clock_after(REPLY_TIMEOUT));
	configure(sandbox, LINK_CONFIG, (struct link_config){ 0 }, guest);
	return true;
}

static void *serve_forever(void *sandbox)
{
	do {
		while (proxy_link_serve(sandbox))
			continue;
		poll(NULL, 0, RENEWAL_PAUSE);
	} while (renew(sandbox));
	sandbox_release(sandbox);
	return NULL;
}

void proxy_link_start(struct sandbox *sandbox)
{
	if (sandbox->info.spec.network != NETWORK_PROXY)
		return;
	sandbox->proxy_link.started = renew(sandbox);
	sandbox_hold(sandbox);
	if (!thread_start(serve_forever, sandbox)) {
		sandbox_end(sandbox, END_FAILED, "the broker could not start a thread");
		sandbox_release(sandbox);
	}
}
