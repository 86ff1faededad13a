/* docker stop, kill and rm. */
#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"
#include "launcher/options/supervision.h"

#include <stdio.h>

#define USUAL_GRACE (10 * SECOND)

static void stop(const char *name, uint64_t grace)
{
	struct problem problem;

	if (sandboxes_stop((struct stop_request){ getuid(), name, .grace = grace },
			   &(sandbox_infos){ 0 }, &problem))
		return;
	if (!grace || problem.code != ERROR_GUEST_OUTDATED)
		die_of(&problem);
	/* That is what its own release did. */
	text_say("warning: stopping it with no grace, since an earlier release started it");
	stop(name, 0);
}

void container_end(const struct container *container, uint64_t grace)
{
	if (container_is_live(container))
		stop(container->info.id, grace);
	created_forget(&container->info.spec.options);
}

const char *container_grace_option(struct args *args)
{
	const char *seconds = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "time", 't', &seconds) &&
		    !args_text(args, "timeout", 0, &seconds))
			docker_reject(args);
	if (seconds)
		supervision_grace(seconds, "--time");
	return seconds;
}

uint64_t container_grace(const struct container *container, const char *seconds)
{
	const uint64_t own = container->info.spec.options.supervision.stop_grace;

	return seconds ? supervision_grace(seconds, "--time") : own ? own - 1 : USUAL_GRACE;
}

int docker_stop(struct args *args)
{
	const char *seconds = container_grace_option(args);
	int status = 0;

	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		const struct container *container = container_to_end(*name);

		if (!container) {
			status = container_missing(*name);
			continue;
		}
		container_end(container, container_grace(container, seconds));
		puts(printable(*name));
	}
	return status;
}

bool container_signal(const char *name, const char *signal)
{
	struct outcome outcome;

	if (streq(signal, signal_number("KILL"))) {
		const struct container *container = container_to_end(name);

		if (!container || !container_is_live(container))
			return false;
		container_end(container, 0);
		return true;
	}
	if (builtin_run(container_id(name), WORDS(BUILTIN_KILL, MAIN_JOB, signal), NULL, &outcome))
		return true;
	if (outcome.problem.code != ERROR_NO_SUCH_SANDBOX)
		die_of(&outcome.problem);
	return false;
}

int docker_kill(struct args *args)
{
	const char *signal = "KILL";
	int status = 0;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "signal", 's', &signal))
			docker_reject(args);
	signal = signal_number(signal);
	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		if (container_signal(*name, signal))
			puts(printable(*name));
		else
			status = container_missing(*name);
	}
	return status;
}

/* One that another container has too stays, as in Docker. */
static bool remove_anonymous_volumes(const struct container *container)
{
	const resources volumes = own_resources(RESOURCE_VOLUME);
	bool ok = true;

	EACH(volume, volumes)
		if (volume->volume.is_anonymous && !volume->users.n &&
		    resource_is_in(volume, &container->info.spec))
			ok &= resource_remove(RESOURCE_VOLUME, getuid(), volume->name);
	return ok;
}

static void end_visits(const struct container *container)
{
	const sandbox_infos live = own_sandboxes();

	EACH(info, live)
		if (sandbox_is_visit(info) && streq(container_id_of(info), container->id))
			stop(info->id, 0);
}

/*
 * Where containers go when they end, a script's `rm` finds them gone, and must not fail for that.
 */
static bool containers_stay(void)
{
	struct view view;
	const struct profile *profile = client_view(own_client(), "", &view, &(struct problem){ 0 })
						? view_profile(&view, own_profile())
						: NULL;

	return profile && profile->stopped.count;
}

bool container_remove(const struct container *container, bool force, bool with_volumes)
{
	struct problem problem;

	if (!force && container_is_live(container) && container->state != CONTAINER_CREATED) {
		problem_set(&problem, ERROR_STILL_RUNNING,
			    "%.128s is running; stop it first, or use 'rm -f'",
			    container->info.name);
		complain_of(&problem);
		return false;
	}
	container_end(container, 0);
	if (!container->info.spec.options.kept)
		return true;
	if (force)
		end_visits(container);
	if (!resource_remove(RESOURCE_CONTAINER, getuid(), container->id))
		return false;
	extras_remove(container->id);
	return !with_volumes || remove_anonymous_volumes(container);
}

static bool remove_named(const char *name, bool force, bool with_volumes)
{
	const struct container *container = container_to_end(name);

	/* One that is still starting is not listed, but the broker knows its name. */
	if (!container && force && !extras_have_names())
		stop(name, 0);
	return container ? container_remove(container, force, with_volumes)
			 : force || !containers_stay() || !container_missing(name);
}

int docker_rm(struct args *args)
{
	bool force = false, with_volumes = false, failed = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "force", 'f', &force) &&
		    !args_flag(args, "volumes", 'v', &with_volumes))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		if (remove_named(*name, force, with_volumes))
			puts(printable(*name));
		else
			failed = true;
	}
	return failed;
}
