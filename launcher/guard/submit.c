/* The launcher's side: finds or starts a guard, and puts its plan into the request. */
#include "common/hash.h"
#include "launcher/base/background.h"
#include "launcher/base/launcher.h"
#include "launcher/guard/guard.h"
#include "launcher/guard/order.h"
#include "launcher/guard/paths.h"
#include "launcher/requests/guard_link.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/secrets/credential_files.h"
#include "launcher/secrets/own.h"

#include <sys/socket.h>

/* The first walk of a large checkout on a slow disk. */
#define PLAN_TIMEOUT (10 * MINUTE)
#define ADDRESS_DIGITS 32

/* All that the guard needs of ours: where git's settings, its own notes and the broker are. */
static strings guard_environment(void)
{
	static const char *const names[] = { "XDG_CONFIG_HOME", "XDG_STATE_HOME",
					     "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM",
					     "ASAN_OPTIONS" };
	strings environment = { 0 };

	strings_add(memory, &environment, broker_variable());
	strings_add(memory, &environment, format("HOME=%s", launcher_home()));
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (launcher_variable(names[i]))
			strings_add(memory, &environment,
				    format("%s=%s", names[i], launcher_variable(names[i])));
	return environment;
}

/*
 * A guard that waits is taken only by one who would have started the same. That includes the
 * control group, since the end of a login or a job may kill all that is in it.
 */
static const char *idle_address(const struct guard_order *order, strings environment)
{
	const char *group = launcher_read_file("/proc/self/cgroup", 64 * KIB, &(size_t){ 0 });
	struct sandbox_info mounts = { .owner = order->view.caller, .home = order->sandbox.home };
	struct wire all = wire_writer(memory, 4 * KIB);
	char hash[HASH_TEXT_SIZE];
	struct stat program = { 0 };

	stat("/proc/self/exe", &program);
	mounts.spec.mounts = order->sandbox.spec.mounts;
	mounts.context = order->sandbox.spec.options.unguarded ? "unguarded" : "";
	mounts.created = stat_changed(&program);
	sandbox_wire(&all, &mounts);
	wire_string(&all, &group);
	wire_strings(&all, &environment);
	wire_append(&all, &order->view.placeholder_key, sizeof order->view.placeholder_key);
	hash_text(all.data, all.at, hash);
	return arena_copy(memory, hash_digits(hash), ADDRESS_DIGITS);
}

static int start_guard(strings environment)
{
	const char *word = GUARD_WORD;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	background_start(
		(struct background){ { &word, 1 }, environment, (int[]){ ends[1], -1, -1 }, 3 });
	close(ends[1]);
	return ends[0];
}

/* Takes the connection over, and gives it back if the guard has answered. */
static int ask(int connection, struct guard_order *order, struct guard_plan *plan)
{
	OWNED_FD int guard = connection;
	int64_t deadline = clock_after(PLAN_TIMEOUT);
	struct frame frame;

	*plan = (struct guard_plan){ 0 };
	if (guard < 0 ||
	    FRAME_SEND(guard, GUARD_VERSION, GUARD_ORDER, guard_wire_order, order, deadline) < 0 ||
	    frame_receive(guard, memory, 2 * MAX_REQUEST_SIZE, false, deadline, &frame) < 0 ||
	    !FRAME_READ(&frame, GUARD_VERSION, GUARD_PLAN, guard_wire_plan, plan))
		return -1;
	return fd_move(&guard);
}

/* False if it has no mounts, or will be refused anyway. */
static bool decide_mounts(const struct request *request, const struct view *view,
			  struct decision *decision)
{
	struct request bare = *request;

	if (!view || request->operation == OP_EXEC || !request->spec.mounts.n)
		return false;
	bare.spec.env = bare.command.env = (variables){ 0 };
	own_image_resolve(&bare.spec, view);
	return policy_decide(memory, &view->policy, &view->caller, &bare, decision,
			     &(struct problem){ 0 });
}

static bool needs_guard(const struct spec *spec)
{
	EACH(mount, spec->mounts)
		if (mount_is_searched(mount))
			return true;
	return false;
}

/* Returns the connection to the guard that made the plan, or -1. */
static int get_plan(const struct request *request, const struct view *view,
		    const struct decision *decision, struct guard_plan *plan)
{
	const strings environment = guard_environment();
	struct guard_order order = { { .home = decision->home, .spec = decision->spec },
				     *view,
				     secrets_of_caller(decision->profile, request),
				     submit_leaves_spares && decision->profile->spares };

	order.view.has_sandbox = false;
	order.idle_address = idle_address(&order, environment);

	int guard = ask(guard_connect(order.idle_address), &order, plan);

	if (guard < 0 && (guard = ask(start_guard(environment), &order, plan)) < 0)
		problem_set(&plan->problem, ERROR_GUARD_FAILED,
			    "cannot start the guard of the mounts; try again");
	return guard;
}

bool guard_submit(const struct request *request, const struct view *view, struct outcome *outcome)
{
	struct request protected = *request;
	struct guard_plan plan = { 0 };
	struct decision decision;

	/* The broker gives a child its parent's guard. */
	if (launcher_is_inside() || !decide_mounts(request, view, &decision))
		return submit_request(request, view, NULL, outcome);

	OWNED_FD int guard =
		needs_guard(&decision.spec) ? get_plan(request, view, &decision, &plan) : -1;

	if (plan.problem.code) {
		*outcome = (struct outcome){ .problem = plan.problem };
		return false;
	}
	protected.protection = plan.protection;
	secrets_of_credential_files(decision.profile, &decision.spec, &protected.protection);
	submit_guard = guard;

	bool ok = submit_request(&protected, view, NULL, outcome);

	submit_guard = -1;
	EACH(note, plan.notes)
		strings_add(memory, &outcome->notes, *note);
	return ok;
}
