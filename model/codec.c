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
	wire_bool(wire, &save->keeps_mount_points);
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
	case OP_WATCH:
	case OP_STATUS:
	case OP_IMAGES:
	case OP_ALLOCATIONS:
	case OP_COUNT:
		break;
	}
}
