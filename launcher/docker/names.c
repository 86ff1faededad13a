/*
 * docker rename. A sandbox keeps its name in the record, and the container's next run takes the new
 * one.
 */
#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"

void container_check_name(containers all, const char *name)
{
	EACH(other, all)
		if (streq(other->info.name, name))
			die(ERROR_NAME_TAKEN,
			    "Conflict. The container name \"/%s\" is already in use by container "
			    "\"%s\". Remove or rename that, or choose another name",
			    name, other->id);
}

void container_rename(containers all, const struct container *container, const char *name)
{
	struct extras extras = extras_read(container->id);

	extras.name = name + (*name == '/');
	if (!name_fits_sandbox(extras.name))
		die(ERROR_BAD_NAME,
		    "'%.200s' cannot name a container; use up to %d letters, digits, '_', '.' and "
		    "'-', with a letter or digit first",
		    name, MAX_NAME_LENGTH);
	container_check_name(all, extras.name);
	extras_write(container->id, extras);
}

int docker_rename(struct args *args)
{
	if (args_at_option(args))
		docker_reject(args);
	args_expect(args, 2, 2, "a container, and its new name");

	const containers all = own_containers();
	const struct container *container = container_named(all, args->operands.v[0]);

	if (!container)
		return container_missing(args->operands.v[0]);
	container_rename(all, container, args->operands.v[1]);
	return 0;
}
