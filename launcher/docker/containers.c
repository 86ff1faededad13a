/* docker stop, kill and rm. A sandbox that stops is removed. */
#include "launcher/docker/docker.h"

#include <stdio.h>

#define USUAL_GRACE (10 * SECOND)

enum action { ACTION_STOP, ACTION_REMOVE, ACTION_FORCE_REMOVE };

const struct sandbox_info *container_named(sandbox_infos all, const char *name)
{
	const struct sandbox_info *found = NULL;
	size_t matches = 0;

	EACH(info, all) {
		if (streq(info->name, name + (*name == '/')))
			return info;
		if (*name && text_after(info->id, name) && !matches++)
			found = info;
	}
	if (matches > 1)
		die(ERROR_BAD_NAME,
		    "more than one container's id starts with %.64s; give more digits", name);
	return found;
}

const char *container_id(const char *typed)
{
	const struct sandbox_info *info =
		text_made_of(typed, HEX_DIGITS) && strlen(typed) < SHORT_ID_LENGTH
			? container_named(own_sandboxes(), typed)
			: NULL;

	return info ? info->id : typed + (*typed == '/');
}

/* Programs match on Docker's words, so ours follow them. */
int container_missing(const char *name)
{
	const char *why = client_ending(own_client(), name + (*name == '/')).why;

	text_say("Error: No such container: %.128s%s%s [%s]", name, *why ? "; " : "", why,
		 error_word(ERROR_NO_SUCH_SANDBOX));
	return 1;
}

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

static int act(enum action action, const char *name, uint64_t grace)
{
	const struct sandbox_info *info = container_named(own_sandboxes(), name);

	if (!info && action == ACTION_STOP)
		return container_missing(name);
	if (info && action == ACTION_REMOVE && !created_is_held(&info->spec.options)) {
		text_say("%.128s is running; stop it first, or use 'rm -f' [%s]", name,
			 error_word(ERROR_STILL_RUNNING));
		return 1;
	}
	/* One that is still starting is not listed, but the broker knows its name. */
	if (info || action != ACTION_REMOVE)
		stop(info ? info->id : name, grace);
	if (info)
		created_forget(&info->spec.options);
	puts(printable(name));
	return 0;
}

static int act_on_each(struct args *args, enum action action, uint64_t grace)
{
	int status = 0;

	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands)
		status |= act(action, *name, grace);
	return status;
}

uint64_t container_grace(struct args *args)
{
	const char *seconds = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "time", 't', &seconds) &&
		    !args_text(args, "timeout", 0, &seconds))
			docker_reject(args);
	if (!seconds)
		return USUAL_GRACE;
	/* To Docker, that is for ever. */
	return streq(seconds, "-1")
		       ? DAY
		       : (uint64_t)number_min((int64_t)args_limit(LIMIT_TIMEOUT, seconds, "--time"),
					      DAY);
}

int docker_stop(struct args *args)
{
	return act_on_each(args, ACTION_STOP, container_grace(args));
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
	if (streq(signal, signal_number("KILL")))
		return act_on_each(args, ACTION_STOP, 0);
	args_expect(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands) {
		struct outcome outcome;

		if (builtin_run(container_id(*name), WORDS(BUILTIN_KILL, MAIN_JOB, signal), NULL,
				&outcome))
			puts(printable(*name));
		else if (outcome.problem.code == ERROR_NO_SUCH_SANDBOX)
			status = container_missing(*name);
		else
			die_of(&outcome.problem);
	}
	return status;
}

int docker_rm(struct args *args)
{
	bool force = false, volumes_go_anyway;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "force", 'f', &force) &&
		    !args_flag(args, "volumes", 'v', &volumes_go_anyway))
			docker_reject(args);
	return act_on_each(args, force ? ACTION_FORCE_REMOVE : ACTION_REMOVE, 0);
}
