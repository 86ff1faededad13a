#include "launcher/ports/submit.h"

#include "launcher/base/launcher.h"
#include "launcher/guard/guard.h"
#include "launcher/ports/forwarder.h"
#include "launcher/ports/losses.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/own_client.h"

#include <fcntl.h>
#include <poll.h>

/* For the forwarder to pass on what it still had of a `run`'s sandbox. */
#define LAST_TIMEOUT (2 * SECOND)

bool ports_are_announced = true;
static listeners opened;
static int losses_reader = -1;

/* It says on a pipe that it is ready, or why not. */
static bool start_forwarder(const struct sandbox_info *sandbox, struct problem *problem)
{
	OWNED_FD int losses_file = losses_create(sandbox, &losses_reader);
	int ends[2] = { -1, -1 };

	if (pipe2(ends, O_CLOEXEC) == 0)
		forwarder_start(FORWARDER_WORD, sandbox->id, opened, losses_file, ends[1]);

	OWNED_FD int news = ends[0];
	size_t size = 0;

	fd_drop(&ends[1]);

	char *told = arena_read(memory, news, MIB, &size);

	if (size != sizeof *problem)
		return problem_fail(
			problem, ERROR_CANNOT_RUN,
			"cannot start the process that carries ports and links; try again");
	memcpy(problem, told, size);
	if (problem->code)
		return false;
	listeners_hand_over(opened);
	return true;
}

static routes asked;
static void (*callers_hook)(const struct sandbox_info *sandbox);
static bool has_failed;
static struct problem failure;

/* On stderr, since stdout is the command's or has only the name. */
static void show_chosen_ports(const struct sandbox_info *sandbox)
{
	const routes given = sandbox->spec.options.ports;

	for (size_t i = 0; i < asked.n && i < given.n; i++)
		if (!asked.v[i].path && !asked.v[i].local)
			text_say("port %u is at %s", given.v[i].port, route_address(&given.v[i]));
}

static void on_sandbox(const struct sandbox_info *sandbox)
{
	bool is_ready = start_forwarder(sandbox, &failure);

	/* A command may be over before the forwarder has begun. */
	has_failed = !is_ready && !sandbox_has_gone(&failure);
	if (is_ready)
		show_chosen_ports(sandbox);
	if (!has_failed && callers_hook)
		callers_hook(sandbox);
	if (!has_failed)
		return;
	if (!sandbox_stop(sandbox->id, &(struct problem){ 0 }))
		text_say("warning: '%s' runs on without its ports and links; stop it",
			 sandbox->name);
}

static void add_losses(struct outcome *outcome)
{
	int64_t deadline = clock_after(LAST_TIMEOUT);
	struct losses losses;

	while (!(losses = losses_read(losses_reader)).forwarder_is_gone && clock_now() < deadline)
		poll(NULL, 0, 1);

	const strings remarks = losses_remarks(&losses, outcome->sandbox.name);

	EACH(remark, remarks)
		strings_add(memory, &outcome->notes, *remark);
}

bool ports_submit(const struct request *request, const struct view *view, struct outcome *outcome)
{
	routes all = { 0 };

	/* A copy, since each port of 0 becomes the one that is chosen. */
	EACH(route, request->spec.options.ports)
		*PUSH(memory, all) = *route;
	if (!all.n && !request->spec.options.links.n)
		return guard_submit(request, view, outcome);
	asked = ports_are_announced ? request->spec.options.ports : (routes){ 0 };
	opened = listeners_open(all);

	struct request with_chosen_ports = *request;

	with_chosen_ports.spec.options.ports = all;
	has_failed = false;
	callers_hook = submit_on_sandbox;
	submit_on_sandbox = on_sandbox;

	bool ok = guard_submit(&with_chosen_ports, view, outcome);

	submit_on_sandbox = callers_hook;
	listeners_close(opened);
	if (ok && request->operation == OP_RUN && losses_reader >= 0)
		add_losses(outcome);
	fd_drop(&losses_reader);
	if (has_failed)
		outcome->problem = failure;
	return ok && !has_failed;
}

bool ports_submit_closed(const struct request *request, const struct view *view,
			 struct outcome *outcome)
{
	struct request with_chosen_ports = *request;
	routes *all = &with_chosen_ports.spec.options.ports;
	LIST(listeners) tried = { 0 };

	*all = (routes){ 0 };
	EACH(route, request->spec.options.ports) {
		*PUSH(memory, *all) = *route;
		if (!route->local)
			*PUSH(memory, tried) = listeners_open((routes){ &all->v[all->n - 1], 1 });
	}
	EACH(each, tried)
		listeners_close(*each);
	return guard_submit(&with_chosen_ports, view, outcome);
}

void ports_open_late(const struct sandbox_info *sandbox)
{
	opened = listeners_open(sandbox->spec.options.ports);
	if (!start_forwarder(sandbox, &failure))
		die_of(&failure);
	fd_drop(&losses_reader);
}
