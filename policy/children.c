/* Every field of a message here is a sandbox's own word, and so hostile even to its owner. */
#include "policy/children.h"

#include "common/path.h"

const char *policy_child_name(struct arena *arena, const struct sandbox_info *parent,
			      const char *name)
{
	return *name ? arena_format(arena, "%.*s-%s", SHORT_ID_LENGTH, parent->id, name) : name;
}

static bool refuse(struct problem *problem, const char *what)
{
	return problem_fail(problem, ERROR_NOT_PERMITTED,
			    "a sandbox's own Docker cannot %s; its owner can do that on the host",
			    what);
}

static bool bind_profile(const struct sandbox_info *parent, const char **profile,
			 struct problem *problem)
{
	const bool fits = !**profile || streq(*profile, parent->spec.profile);

	*profile = parent->spec.profile;
	return fits || problem_fail(problem, ERROR_PROFILE_NOT_ALLOWED,
				    "a sandbox's containers have its own profile, '%s'; name none",
				    *profile);
}

/* The mounts are sorted, so the last that holds the path is the one that the parent sees there. */
static const struct mount *mount_at(const struct sandbox_info *parent, const char *path)
{
	const struct mount *found = NULL;

	EACH(mount, parent->spec.mounts)
		if (path_is_canonical(path) && path_within(path, mount->target))
			found = mount;
	return found;
}

/* What lies beneath such a mount is hidden from the parent, which can also move the place. */
static bool has_mount_inside(const struct sandbox_info *parent, const struct mount *outer)
{
	EACH(mount, parent->spec.mounts)
		if (path_below(mount->target, outer->target))
			return true;
	return false;
}

/* The mounter follows no symlink, so the host's path that comes of this stays in the parent's. */
static bool bind_mount(struct arena *arena, const struct sandbox_info *parent, struct mount *mount,
		       struct problem *problem)
{
	if (mount_is_volume(mount)) {
		mount->source = policy_child_name(arena, parent, mount->source);
		return true;
	}

	const struct mount *own = mount_at(parent, mount->source);
	const char *below = own ? path_within(mount->source, own->target) : NULL;

	if (!own || (*below && (own->type != TYPE_DIRECTORY || mount_is_volume(own))))
		return problem_fail(
			problem, ERROR_MOUNT_NOT_ALLOWED,
			"%.300s lies in none of this sandbox's own mounts; mount a path in one of "
			"those, use a volume, or copy the files in",
			mount->source);
	if (has_mount_inside(parent, own))
		return problem_fail(
			problem, ERROR_MOUNT_HAS_SUBMOUNTS,
			"this sandbox has another mount inside %s, so its containers cannot mount "
			"that; have it started without the inner one",
			own->target);
	if (own->read_only && !mount->read_only)
		return problem_fail(problem, ERROR_MOUNT_READ_ONLY,
				    "this sandbox has %s read-only; add :ro", own->target);
	mount->source = *below ? arena_format(arena, "%s/%s", own->source, below) : own->source;
	mount->kind = own->kind;
	return true;
}

static bool bind_options(struct arena *arena, const struct sandbox_info *parent,
			 struct spec_options *options, struct problem *problem)
{
	if (options->docker_socket)
		return refuse(problem, "give a container a Docker of its own");
	if (options->devices.n || options->gpus)
		return refuse(problem, "give a container a device");
	/* Its owner would find that container by the parent's ID. */
	if (options->kept && strncmp(options->kept, parent->id, SHORT_ID_LENGTH) == 0)
		return refuse(problem, "give a container its own ID");
	options->parent = parent->id;
	options->allocation = parent->spec.options.allocation;
	options->unguarded = parent->spec.options.unguarded;
	options->repos = parent->spec.options.repos;
	options->task_hash = NULL;
	EACH(join, options->joins)
		join->network = policy_child_name(arena, parent, join->network);
	return true;
}

static bool bind_work(struct arena *arena, const struct sandbox_info *parent, struct request *work,
		      struct problem *problem)
{
	const char *network = network_names[parent->spec.network];
	struct spec_request *spec = &work->spec;

	work->name = policy_child_name(arena, parent, work->name);
	if (!*spec->network)
		spec->network = network;
	if (!streq(spec->network, network) && !streq(spec->network, network_names[NETWORK_NONE]))
		return problem_fail(
			problem, ERROR_NETWORK_NOT_ALLOWED,
			"this sandbox is on the network '%s'; give its containers that, or none",
			network);
	EACH(mount, spec->mounts)
		if (!bind_mount(arena, parent, mount, problem))
			return false;
	return bind_profile(parent, &spec->profile, problem) &&
	       bind_options(arena, parent, &spec->options, problem);
}

bool policy_admits_from_parent(struct arena *arena, const struct sandbox_info *parent,
			       struct message *message, struct problem *problem)
{
	const uint32_t owner = parent->owner.uid;

	if (operation_is_work(message->operation)) {
		message->work.context = parent->context;
		/* The parent's guard has the word on this. */
		message->work.protection = (struct protection){ 0 };
	}
	switch (message->operation) {
	case OP_RUN:
	case OP_START:
		return bind_work(arena, parent, &message->work, problem);
	case OP_STOP:
		message->stop.owner = owner;
		return true;
	case OP_LIST:
		message->list = (struct list_request){ 0 };
		return true;
	case OP_IMAGE:
	case OP_PULL:
		return bind_profile(parent, &message->image.profile, problem);
	case OP_TAG:
		return bind_profile(parent, &message->tag.image.profile, problem);
	case OP_OWN_IMAGES:
		message->own_images.owner = owner;
		message->own_images.all_users = false;
		return true;
	case OP_RMI:
		message->rmi.owner = owner;
		return true;
	case OP_RESOURCES:
		message->resources.owner = owner;
		message->resources.all_users = false;
		return true;
	case OP_CREATE:
		message->create.name = policy_child_name(arena, parent, message->create.name);
		return bind_profile(parent, &message->create.profile, problem);
	case OP_REMOVE:
		message->remove.owner = owner;
		if (message->remove.kind != RESOURCE_CONTAINER)
			message->remove.key = policy_child_name(arena, parent, message->remove.key);
		return true;
	case OP_JOIN:
	case OP_LEAVE:
		message->join.join.network =
			policy_child_name(arena, parent, message->join.join.network);
		return true;
	/* Their handlers find only what is the parent's. */
	case OP_VIEW:
	case OP_EXEC:
	case OP_WATCH:
	case OP_ENDING:
	case OP_STATUS:
	case OP_IMAGES:
	case OP_SAVE:
	case OP_OUTPUT:
		return true;
	case OP_APPROVE:
		return refuse(problem, "allow a host");
	case OP_PREPARE:
	case OP_TRACE:
	case OP_PRUNE:
	case OP_ALLOCATE:
	case OP_ALLOCATIONS:
	case OP_GUARD:
	case OP_LEASE:
	case OP_REFUSALS:
	case OP_COUNT:
		break;
	}
	return refuse(problem, "make that request");
}

const struct mount *policy_parents_mount(const struct sandbox_info *parent,
					 const struct mount *childs)
{
	EACH(own, parent->spec.mounts)
		if (mount_is_volume(own) == mount_is_volume(childs) &&
		    (childs->read_only || !own->read_only) &&
		    path_within(childs->source, own->source))
			return own;
	return NULL;
}

static struct mount mount_as_seen(struct arena *arena, const struct sandbox_info *parent,
				  struct mount mount)
{
	const struct mount *own = policy_parents_mount(parent, &mount);

	mount.holds = (strings){ 0 };
	if (!own) {
		mount.source = name_within_parent(parent->id, mount.source);
		return mount;
	}
	mount.source = arena_format(arena, "%s%s", own->target, mount.source + strlen(own->source));
	mount.kind = MOUNT_BIND;
	return mount;
}

struct sandbox_info policy_child_as_seen(struct arena *arena, const struct sandbox_info *parent,
					 struct sandbox_info child)
{
	const struct spec was = child.spec;

	child.name = name_within_parent(parent->id, child.name);
	child.guard = "";
	child.spec.options.parent = NULL;
	child.spec.mounts = (mount_list){ 0 };
	child.spec.options.joins = (join_list){ 0 };
	EACH(mount, was.mounts)
		*PUSH(arena, child.spec.mounts) = mount_as_seen(arena, parent, *mount);
	EACH(join, was.options.joins)
		*PUSH(arena, child.spec.options.joins) =
			(struct join){ name_within_parent(parent->id, join->network), join->aliases,
				       join->address };
	return child;
}

struct policy policy_for_parent(struct arena *arena, struct policy owners,
				const struct sandbox_info *parent)
{
	const struct profile *whole = policy_profile(&owners, parent->spec.profile);
	struct policy part = { .auditors = "" };

	if (!whole)
		return part;

	struct profile *profile = PUSH(arena, part.profiles);
	struct grant *grant = PUSH(arena, part.grants);

	*grant = *owners.grants.v;
	grant->profiles = (strings){ &profile->name, 1 };
	*profile = *whole;
	profile->spares = profile->docker_socket = profile->needs_allocation = false;
	profile->networks = profile->devices = profile->credential_files = profile->sockets =
		(strings){ 0 };
	profile->mounts = (mount_rules){ 0 };
	strings_add(arena, &profile->networks, network_names[parent->spec.network]);
	if (strings_have(whole->networks, network_names[NETWORK_NONE]))
		strings_add_once(arena, &profile->networks, network_names[NETWORK_NONE]);
	EACH(mount, parent->spec.mounts)
		*PUSH(arena, profile->mounts) =
			(struct mount_rule){ mount->target, !mount->read_only };
	return part;
}
