/* docker stop, kill, rm and start. A sandbox that stops is removed. */
#include "launcher/docker/docker.h"

#include <stdio.h>

enum action { ACTION_STOP, ACTION_REMOVE, ACTION_FORCE_REMOVE, ACTION_START };

sandbox_infos own_sandboxes(void)
{
	struct request request = request_new(OP_LIST);
	sandbox_infos all = { 0 };
	struct problem problem;

	if (!broker_sandboxes(&request, &all, &problem))
		die_of(&problem);
	return all;
}

const struct sandbox_info *container_named(sandbox_infos all, const char *name)
{
	const struct sandbox_info *found = NULL;
	size_t matches = 0;

	EACH(info, all) {
		if (streq(info->name, name + (*name == '/')))
			return info;
		if (*name && after_prefix(info->id, name) && !matches++)
			found = info;
	}
	if (matches > 1)
		die("bad-name", "more than one container's id starts with %.64s; give more digits",
		    name);
	return found;
}

int no_such_container(const char *name)
{
	say("Error: No such container: %.128s [no-such-sandbox]", name);
	return 1;
}

static int act(enum action action, const char *name)
{
	const struct sandbox_info *info = container_named(own_sandboxes(), name);
	struct request request = request_new(OP_STOP);
	sandbox_infos stopped = { 0 };
	struct problem problem;

	if (!info && (action == ACTION_STOP || action == ACTION_START))
		return no_such_container(name);
	if (info && action == ACTION_REMOVE) {
		say("%.128s is running; stop it first, or use 'rm -f' [still-running]", name);
		return 1;
	}
	/* One that is still starting is not listed, but the broker knows its name. */
	request.name = info ? info->id : name;
	if (action != ACTION_START && action != ACTION_REMOVE &&
	    !broker_sandboxes(&request, &stopped, &problem))
		die_of(&problem);
	puts(printable(name));
	return 0;
}

static int act_on_each(struct args *args, enum action action)
{
	int status = 0;

	expect_operands(args, 1, SIZE_MAX, "a container");
	EACH(name, args->operands)
		status |= act(action, *name);
	return status;
}

int docker_stop(struct args *args)
{
	const char *at_most = NULL; /* ending at once keeps within any */

	args->anywhere = true;
	while (at_option(args))
		if (!text_option(args, "time", 't', &at_most) &&
		    !text_option(args, "timeout", 0, &at_most))
			bad_option(args);
	return act_on_each(args, ACTION_STOP);
}

int docker_kill(struct args *args)
{
	const char *name = "KILL";

	args->anywhere = true;
	while (at_option(args))
		if (!text_option(args, "signal", 's', &name))
			bad_option(args);
	if (word_index((const char *const[]){ "KILL", "SIGKILL", "9", NULL }, name) < 0)
		refuse(format("--signal %s", name),
		       "only KILL is sent this way; run kill inside with 'exec'");
	return act_on_each(args, ACTION_STOP);
}

int docker_rm(struct args *args)
{
	bool force = false, volumes_go_anyway;

	args->anywhere = true;
	while (at_option(args))
		if (!flag(args, "force", 'f', &force) &&
		    !flag(args, "volumes", 'v', &volumes_go_anyway))
			bad_option(args);
	return act_on_each(args, force ? ACTION_FORCE_REMOVE : ACTION_REMOVE);
}

int docker_start(struct args *args)
{
	args->anywhere = true;
	if (at_option(args))
		bad_option(args);
	return act_on_each(args, ACTION_START);
}
