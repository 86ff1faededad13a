/*
 * The broker runs message_wire on bytes from any user. It bounds counts and enums, and leaves all
 * meaning to the policy. The formatter and gangway-images get requests in this form too. A change
 * here needs a new LAUNCHER_VERSION.
 */
#include "model/codec.h"

static void wire_variable(struct wire *wire, struct variable *variable)
{
	wire_string(wire, &variable->name);
	wire_optional(wire, &variable->value);
	wire_index(wire, &variable->source, variable_source_names);
	wire_index(wire, &variable->kind, variable_kind_names);
}

static void wire_mount(struct wire *wire, struct mount *mount)
{
	wire_string(wire, &mount->source);
	wire_string(wire, &mount->target);
	wire_u64(wire, &mount->device);
	wire_u64(wire, &mount->inode);
	wire_below(wire, &mount->type, TYPE_COUNT);
	wire_index(wire, &mount->kind, mount_kind_names);
	wire_bool(wire, &mount->read_only);
	wire_strings(wire, &mount->holds);
}

void tmpfs_wire(struct wire *wire, struct tmpfs *tmpfs)
{
	wire_string(wire, &tmpfs->path);
	wire_u64(wire, &tmpfs->size);
	wire_bool(wire, &tmpfs->exec);
}

void usage_wire(struct wire *wire, struct usage *usage)
{
	wire_u64(wire, &usage->sandboxes);
	wire_u64(wire, &usage->cpus);
	wire_u64(wire, &usage->memory);
}

static void wire_route(struct wire *wire, struct route *route)
{
	wire_if_given(wire, &route->path);
	wire_below(wire, &route->local, UINT16_MAX + 1);
	wire_below(wire, &route->port, UINT16_MAX + 1);
}

void link_wire(struct wire *wire, struct link *link)
{
	wire_string(wire, &link->sandbox);
	wire_below(wire, &link->port, UINT16_MAX + 1);
}

void ulimit_wire(struct wire *wire, struct ulimit *ulimit)
{
	wire_index(wire, &ulimit->resource, ulimit_names);
	wire_u64(wire, &ulimit->soft);
	wire_u64(wire, &ulimit->hard);
}

static void wire_join(struct wire *wire, struct join *join)
{
	wire_string(wire, &join->network);
	WIRE_LIST(wire, join->aliases, MAX_LIST_ITEMS, wire_string);
}

static void wire_options(struct wire *wire, struct spec_options *options)
{
	wire_if_given(wire, &options->base);
	wire_if_given(wire, &options->hostname);
	wire_if_given(wire, &options->user);
	wire_if_given(wire, &options->allocation);
	wire_if_given(wire, &options->gpus);
	wire_if_given(wire, &options->task_hash);
	wire_if_given(wire, &options->create_token);
	WIRE_LIST(wire, options->devices, MAX_LIST_ITEMS, wire_string);
	WIRE_LIST(wire, options->hosts, MAX_LIST_ITEMS, wire_pair);
	WIRE_LIST(wire, options->ports, MAX_LIST_ITEMS, wire_route);
	WIRE_LIST(wire, options->links, MAX_LIST_ITEMS, link_wire);
	WIRE_LIST(wire, options->ulimits, MAX_LIST_ITEMS, ulimit_wire);
	WIRE_LIST(wire, options->wanted_tmpfs, MAX_LIST_ITEMS, wire_string);
	wire_bool(wire, &options->is_build_step);
	wire_bool(wire, &options->unguarded);
	WIRE_LIST(wire, options->joins, MAX_LIST_ITEMS, wire_join);
	wire_if_given(wire, &options->kept);
	wire_below(wire, &options->kept_use, KEPT_USES);
	supervision_wire(wire, &options->supervision);
	wire_bool(wire, &options->docker_socket);
	wire_if_given(wire, &options->parent);
	WIRE_LIST(wire, options->repos, MAX_LIST_ITEMS, wire_string);
}

/* The members that `struct spec_request` and `struct spec` both have. */
#define WIRE_SPEC_MEMBERS(wire, spec)                                                              \
	do {                                                                                       \
		wire_string(wire, &(spec)->profile);                                               \
		wire_string(wire, &(spec)->image);                                                 \
		wire_string(wire, &(spec)->workdir);                                               \
		for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)                           \
			wire_u64(wire, &(spec)->limits[limit]);                                    \
		wire_u64(wire, &(spec)->shm_size);                                                 \
		wire_u64(wire, &(spec)->capabilities);                                             \
		wire_bool(wire, &(spec)->read_only_root);                                          \
		WIRE_LIST(wire, (spec)->tmpfs, MAX_MOUNTS, tmpfs_wire);                            \
		WIRE_LIST(wire, (spec)->mounts, MAX_MOUNTS, wire_mount);                           \
		WIRE_LIST(wire, (spec)->env, MAX_VARIABLES, wire_variable);                        \
		WIRE_LIST(wire, (spec)->labels, MAX_LIST_ITEMS, wire_pair);                        \
		WIRE_LIST(wire, (spec)->narrowed, MAX_LIST_ITEMS, wire_string);                    \
		wire_options(wire, &(spec)->options);                                              \
	} while (0)

static void wire_spec_request(struct wire *wire, struct spec_request *spec)
{
	WIRE_SPEC_MEMBERS(wire, spec);
	wire_string(wire, &spec->identity);
	wire_string(wire, &spec->network);
	wire_bool(wire, &spec->exact_capabilities);
}

static void wire_spec(struct wire *wire, struct spec *spec)
{
	WIRE_SPEC_MEMBERS(wire, spec);
	wire_word(wire, &spec->identity, identity_names);
	wire_word(wire, &spec->network, network_names);
	wire_if_given(wire, &spec->cpuset);
	EACH(join, spec->options.joins)
		wire_u32(wire, &join->address);
}

static void wire_group(struct wire *wire, struct group_name *group)
{
	wire_u32(wire, &group->gid);
	wire_string(wire, &group->name);
}

void caller_wire(struct wire *wire, struct caller *caller)
{
	wire_u32(wire, &caller->uid);
	wire_u32(wire, &caller->gid);
	wire_string(wire, &caller->name);
	wire_string(wire, &caller->home);
	WIRE_LIST(wire, caller->groups, MAX_GROUPS + 1, wire_group);
}

void sandbox_wire(struct wire *wire, struct sandbox_info *info)
{
	wire_string(wire, &info->id);
	wire_string(wire, &info->name);
	wire_string(wire, &info->context);
	wire_string(wire, &info->image);
	wire_string(wire, &info->image_id);
	wire_string(wire, &info->home);
	caller_wire(wire, &info->owner);
	wire_string(wire, &info->membership);
	wire_spec(wire, &info->spec);
	wire_strings(wire, &info->credentials);
	wire_strings(wire, &info->entered);
	wire_i64(wire, &info->created);
	wire_i64(wire, &info->idle);
	wire_i64(wire, &info->left);
	wire_u32(wire, &info->running);
	wire_bool(wire, &info->once);
	wire_bool(wire, &info->disk_enforced);
	wire_string(wire, &info->guard);
	wire_if_given(wire, &info->gateway);
	main_state_wire(wire, &info->main_state);
	WIRE_LIST(wire, info->approvals, MAX_APPROVALS, approval_wire);
	wire_bool(wire, &info->has_own_placeholders);
	wire_string(wire, &info->image_user);
	wire_string(wire, &info->container);
	wire_strings(wire, &info->lost);
}

void allocation_wire(struct wire *wire, struct allocation *allocation)
{
	wire_string(wire, &allocation->id);
	wire_string(wire, &allocation->owner_name);
	wire_string(wire, &allocation->cpuset);
	wire_u32(wire, &allocation->owner);
	wire_u64(wire, &allocation->memory);
	wire_strings(wire, &allocation->devices);
	wire_i64(wire, &allocation->began);
}

void resource_wire(struct wire *wire, struct resource *resource)
{
	struct run_ending *ending = &resource->container.ending;

	wire_index(wire, &resource->kind, resource_kind_names);
	wire_u32(wire, &resource->owner);
	wire_string(wire, &resource->owner_name);
	wire_string(wire, &resource->name);
	wire_string(wire, &resource->profile);
	wire_string(wire, &resource->id);
	wire_pairs(wire, &resource->labels);
	wire_i64(wire, &resource->created);
	wire_if_given(wire, &resource->parent);
	wire_bool(wire, &resource->volume.is_anonymous);
	wire_u32(wire, &resource->network.subnet);
	wire_bool(wire, &resource->network.is_internal);
	wire_strings(wire, &resource->users);
	wire_u64(wire, &resource->size);
	wire_i64(wire, &resource->expires);
	if (resource->kind != RESOURCE_CONTAINER)
		return;
	sandbox_wire(wire, &resource->container.sandbox);
	wire_bytes(wire, &resource->container.description);
	wire_i64(wire, &ending->at);
	wire_u32(wire, &ending->status);
	wire_u32(wire, &ending->restarts);
	wire_string(wire, &ending->cause);
	wire_strings(wire, &ending->entered);
}

void resource_change_wire(struct wire *wire, struct resource_change *change)
{
	wire_index(wire, &change->kind, resource_kind_names);
	wire_u32(wire, &change->owner);
	wire_string(wire, &change->action);
	wire_string(wire, &change->name);
	wire_string(wire, &change->id);
}

static void wire_command(struct wire *wire, struct command *command)
{
	wire_strings(wire, &command->argv);
	/* More than the policy takes, so that it is the policy which says "too many". */
	WIRE_LIST(wire, command->env, 2 * MAX_VARIABLES, wire_variable);
	wire_string(wire, &command->workdir);
	wire_optional(wire, &command->entrypoint);
	wire_u64(wire, &command->timeout);
	wire_below(wire, &command->flags, COMMAND_FLAG_END);
	wire_below(wire, &command->rows, UINT16_MAX + 1);
	wire_below(wire, &command->columns, UINT16_MAX + 1);
	wire_below(wire, &command->umask, 01000);
	wire_optional(wire, &command->job);
	wire_if_given(wire, &command->user);
	wire_if_given(wire, &command->linked_from);
	wire_bool(wire, &command->held_back);
	WIRE_LIST(wire, command->check, MAX_VARIABLES, wire_string);
}

static void wire_work(struct wire *wire, enum operation operation, struct request *work)
{
	if (!wire->writing)
		*work = (struct request){ operation, .spec = { "", "", "", "", "" } };
	wire_string(wire, &work->name);
	wire_string(wire, &work->context);
	wire_bool(wire, &work->withheld);
	if (operation != OP_EXEC)
		wire_spec_request(wire, &work->spec);
	wire_command(wire, &work->command);
	protection_wire(wire, &work->protection);
	wire_bytes(wire, &work->description);
}

static void wire_stop(struct wire *wire, struct stop_request *stop)
{
	wire_u32(wire, &stop->owner);
	wire_string(wire, &stop->sandbox);
	wire_bool(wire, &stop->all);
	wire_u64(wire, &stop->grace);
}

static void wire_image(struct wire *wire, struct image_request *image)
{
	wire_string(wire, &image->profile);
	wire_string(wire, &image->name);
	wire_if_given(wire, &image->base);
}

static void wire_save(struct wire *wire, struct save_request *save)
{
	wire_string(wire, &save->sandbox);
	wire_string(wire, &save->settings);
	wire_strings(wire, &save->names);
	wire_string(wire, &save->cache_key);
	wire_strings(wire, &save->sources);
}

static void wire_prune(struct wire *wire, struct prune_request *prune)
{
	wire_u64(wire, &prune->first_seq);
	wire_u64(wire, &prune->last_seq);
	wire_u64(wire, &prune->files);
	wire_string(wire, &prune->head);
	wire_string(wire, &prune->before);
	wire_string(wire, &prune->archive);
	wire_string(wire, &prune->fault);
}

static void wire_guard(struct wire *wire, struct guard_request *guard)
{
	wire_string(wire, &guard->sandbox);
	WIRE_LIST(wire, guard->actions, MAX_GUARD_ACTIONS, wire_pair);
	protection_wire_secrets(wire, &guard->secrets);
	wire_below(wire, &guard->search, SEARCH_EXTENTS);
}

static void wire_resources(struct wire *wire, struct resources_request *request)
{
	wire_index(wire, &request->kind, resource_kind_names);
	wire_u32(wire, &request->owner);
	wire_bool(wire, &request->all_users);
	wire_bool(wire, &request->with_sizes);
}

static void wire_create(struct wire *wire, struct create_request *create)
{
	wire_below(wire, &create->kind, RESOURCE_CONTAINER);
	wire_string(wire, &create->profile);
	wire_string(wire, &create->name);
	WIRE_LIST(wire, create->labels, MAX_LIST_ITEMS, wire_pair);
	wire_bool(wire, &create->is_anonymous);
	wire_bool(wire, &create->is_internal);
}

static void wire_approval(struct wire *wire, struct approval_request *approval)
{
	wire_u32(wire, &approval->owner);
	wire_string(wire, &approval->sandbox);
	wire_string(wire, &approval->host);
	wire_u64(wire, &approval->duration);
	wire_bool(wire, &approval->revokes);
}

void message_wire(struct wire *wire, struct message *message)
{
	wire_below(wire, &message->operation, OP_COUNT);
	switch (message->operation) {
	case OP_RUN:
	case OP_START:
	case OP_EXEC:
	case OP_PREPARE:
		wire_work(wire, message->operation, &message->work);
		break;
	case OP_VIEW:
	case OP_ENDING:
	case OP_LEASE:
	case OP_OUTPUT:
		wire_string(wire, &message->view.sandbox);
		break;
	case OP_STOP:
		wire_stop(wire, &message->stop);
		break;
	case OP_LIST:
		wire_bool(wire, &message->list.all_users);
		wire_bool(wire, &message->list.spares);
		break;
	case OP_IMAGE:
	case OP_PULL:
		wire_image(wire, &message->image);
		break;
	case OP_OWN_IMAGES:
		wire_u32(wire, &message->own_images.owner);
		wire_bool(wire, &message->own_images.all_users);
		wire_bool(wire, &message->own_images.with_cache);
		break;
	case OP_SAVE:
		wire_save(wire, &message->save);
		break;
	case OP_TAG:
		wire_image(wire, &message->tag.image);
		wire_string(wire, &message->tag.settings);
		wire_strings(wire, &message->tag.names);
		break;
	case OP_RMI:
		wire_u32(wire, &message->rmi.owner);
		wire_strings(wire, &message->rmi.names);
		wire_bool(wire, &message->rmi.cache);
		break;
	case OP_TRACE:
		wire_string(wire, &message->trace.value);
		break;
	case OP_PRUNE:
		wire_prune(wire, &message->prune);
		break;
	case OP_ALLOCATE:
		wire_string(wire, &message->allocation.action);
		wire_string(wire, &message->allocation.at);
		allocation_wire(wire, &message->allocation.allocation);
		break;
	case OP_GUARD:
		wire_guard(wire, &message->guard);
		break;
	case OP_RESOURCES:
		wire_resources(wire, &message->resources);
		break;
	case OP_CREATE:
		wire_create(wire, &message->create);
		break;
	case OP_REMOVE:
		wire_index(wire, &message->remove.kind, resource_kind_names);
		wire_u32(wire, &message->remove.owner);
		wire_string(wire, &message->remove.key);
		break;
	case OP_JOIN:
	case OP_LEAVE:
		wire_string(wire, &message->join.sandbox);
		wire_join(wire, &message->join.join);
		break;
	case OP_APPROVE:
		wire_approval(wire, &message->approval);
		break;
	case OP_WATCH:
	case OP_STATUS:
	case OP_IMAGES:
	case OP_ALLOCATIONS:
	case OP_REFUSALS:
	case OP_COUNT:
		break;
	}
}
