/* docker cp. */
#include "launcher/requests/copy.h"
#include "common/path.h"
#include "launcher/docker/docker.h"
#include "policy/names.h"
#include "transfer/layer.h"

/* As in Docker, root copies. Only the container's own user can reach the host's files, though. */
static bool is_for_root(const struct spec *spec, const char *path)
{
	const char *whole = format("/%s", layer_clean_path(memory, path));

	EACH(mount, spec->mounts)
		if (!mount_is_volume(mount) && paths_overlap(whole, mount->target) &&
		    !streq(whole, "/"))
			return false;
	return spec->options.user && capabilities_allow_other_users(spec->capabilities) &&
	       spec->capabilities & capability_bit("DAC_OVERRIDE");
}

int container_copy(const struct container *container, const char *sandbox, const char *path,
		   struct request *request)
{
	request->name = sandbox;
	if (is_for_root(&container->info.spec, path))
		request->command.user = "0:0";
	return container_exec(request, NULL);
}

static struct {
	const struct container *container;
	const char *sandbox, *path;
} inside;

static int exec_for_copy(struct request *request)
{
	return container_copy(inside.container, inside.sandbox, inside.path, request);
}

int docker_cp(struct args *args)
{
	bool quiet, follow = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "quiet", 'q', &quiet) &&
		    !args_flag(args, "follow-link", 'L', &follow))
			docker_reject(args);
	args_expect(args, 2, 2, "a source and a destination");

	const char *source = args->operands.v[0], *destination = args->operands.v[1];

	if (streq(source, "-") || streq(destination, "-"))
		docker_refuse("cp with '-'", "copy a path, or run tar with 'exec -i'");
	if (copy_check(source, destination))
		args_complain(args, copy_check(source, destination));

	const bool inward = copy_path_inside(destination);
	const char *remote = inward ? destination : source;
	const char *name = arena_copy(memory, remote, strcspn(remote, ":"));

	if (!(inside.container = container_named(own_containers(), name)))
		return container_missing(name);
	inside.path = copy_path_inside(remote);
	inside.sandbox = stopped_visit(inside.container);

	const bool copied = copy_across(source, destination, follow, exec_for_copy);

	stopped_leave();
	return !copied;
}
