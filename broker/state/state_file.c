/*
 * The codec of the state files. It shares nothing with model/codec.c
 * on purpose: a file that no longer reads costs a live sandbox. A new field goes at the end,
 * under a new version, with a default for the files that lack it.
 */
#include "broker/state/state_file.h"

#define STATE_VERSION 5

static void wire_group(struct wire *wire, struct group_name *group)
{
	wire_u32(wire, &group->gid);
	wire_string(wire, &group->name);
}

static void wire_tmpfs(struct wire *wire, struct tmpfs *tmpfs)
{
	wire_string(wire, &tmpfs->path);
	wire_u64(wire, &tmpfs->size);
	wire_bool(wire, &tmpfs->exec);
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

/* There is no place for the value, so no mistake elsewhere can put one on the disk. */
static void wire_variable(struct wire *wire, struct variable *variable)
{
	wire_string(wire, &variable->name);
	wire_unused(wire, 1);
	wire_index(wire, &variable->source, variable_source_names);
	wire_index(wire, &variable->kind, variable_kind_names);
}

static void wire_secret(struct wire *wire, struct secret *secret)
{
	wire_u64(wire, &secret->length);
	wire_u64(wire, &secret->start);
}

static void wire_spec(struct wire *wire, struct spec *spec)
{
	wire_string(wire, &spec->profile);
	wire_string(wire, &spec->image);
	wire_word(wire, &spec->identity, identity_names);
	wire_word(wire, &spec->network, network_names);
	wire_string(wire, &spec->workdir);
	for (enum limit limit = LIMIT_CPUS; limit <= LIMIT_LIFETIME; limit++)
		wire_u64(wire, &spec->limits[limit]);
	wire_u64(wire, &spec->shm_size);
	wire_u64(wire, &spec->capabilities);
	wire_unused(wire, 1);
	wire_bool(wire, &spec->read_only_root);
	WIRE_LIST(wire, spec->tmpfs, WIRE_MANY, wire_tmpfs);
	WIRE_LIST(wire, spec->mounts, WIRE_MANY, wire_mount);
	WIRE_LIST(wire, spec->env, WIRE_MANY, wire_variable);
	WIRE_LIST(wire, spec->labels, WIRE_MANY, wire_pair);
	wire_strings(wire, &spec->narrowed);
}

static void wire_route(struct wire *wire, struct route *route)
{
	wire_if_given(wire, &route->path);
	wire_u32(wire, &route->local);
	wire_u32(wire, &route->port);
}

static void wire_link(struct wire *wire, struct link *link)
{
	wire_string(wire, &link->sandbox);
	wire_u32(wire, &link->port);
}

static void wire_ulimit(struct wire *wire, struct ulimit *ulimit)
{
	wire_word(wire, &ulimit->resource, ulimit_names);
	wire_u64(wire, &ulimit->soft);
	wire_u64(wire, &ulimit->hard);
}

static void wire_join(struct wire *wire, struct join *join)
{
	wire_string(wire, &join->network);
	wire_strings(wire, &join->aliases);
	wire_u32(wire, &join->address);
}

static void wire_options(struct wire *wire, struct spec *spec)
{
	struct spec_options *options = &spec->options;
	const char **texts[] = { &options->base,	 &options->hostname, &options->user,
				 &options->allocation,	 &options->gpus,     &options->task_hash,
				 &options->create_token, &spec->cpuset };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		wire_if_given(wire, texts[i]);
	wire_strings(wire, &options->devices);
	wire_pairs(wire, &options->hosts);
	WIRE_LIST(wire, options->ports, WIRE_MANY, wire_route);
	WIRE_LIST(wire, options->links, WIRE_MANY, wire_link);
	WIRE_LIST(wire, options->ulimits, WIRE_MANY, wire_ulimit);
	wire_strings(wire, &options->wanted_tmpfs);
	wire_bool(wire, &options->is_build_step);
	wire_bool(wire, &options->unguarded);
	WIRE_LIST(wire, options->joins, WIRE_MANY, wire_join);
	wire_if_given(wire, &options->kept);
	wire_below(wire, &options->kept_use, KEPT_USES);
	supervision_wire(wire, &options->supervision);
}

static void wire_info(struct wire *wire, struct sandbox_info *info)
{
	wire_string(wire, &info->id);
	wire_string(wire, &info->name);
	wire_string(wire, &info->context);
	wire_string(wire, &info->image);
	wire_string(wire, &info->image_id);
	wire_string(wire, &info->home);
	wire_u32(wire, &info->owner.uid);
	wire_u32(wire, &info->owner.gid);
	wire_string(wire, &info->owner.name);
	wire_string(wire, &info->owner.home);
	WIRE_LIST(wire, info->owner.groups, MAX_GROUPS + 1, wire_group);
	wire_spec(wire, &info->spec);
	wire_strings(wire, &info->credentials);
	wire_i64(wire, &info->created);
	/* The idle time, the time left and the count of commands: none outlasts a broker. */
	wire_unused(wire, 8);
	wire_unused(wire, 8);
	wire_unused(wire, 4);
	wire_bool(wire, &info->once);
	wire_bool(wire, &info->disk_enforced);
}

void state_file_wire(struct wire *wire, struct state_file *file)
{
	uint32_t version = STATE_VERSION;

	wire_u32(wire, &version);
	wire->failed |= version != 1 && (version < 3 || version > STATE_VERSION);
	wire_info(wire, &file->info);
	wire_chars(wire, file->process.container, sizeof file->process.container);
	wire_u32(wire, &file->process.init_pid);
	wire_u32(wire, &file->process.host_uid);
	wire_u32(wire, &file->process.host_gid);
	wire_bool(wire, &file->complete);
	WIRE_LIST(wire, file->secrets, WIRE_MANY, wire_secret);
	if (version < 4) {
		file->info.guard = "";
		file->info.has_own_placeholders = true;
		state_file_migrate_labels(wire->arena, &file->info.spec);
	}
	if (version == 1) {
		/*
		 * Version 1 does not say which credentials entered the sandbox. Assume that all
		 * did.
		 */
		file->info.entered = file->info.credentials;
		file->info.membership = "";
		return;
	}
	wire_string(wire, &file->info.membership);
	EACH(secret, file->secrets) {
		wire_u64(wire, &secret->whole);
		wire_string(wire, &secret->name);
	}
	wire_strings(wire, &file->info.entered);
	if (version == 3)
		return;
	wire_string(wire, &file->info.guard);
	wire_bool(wire, &file->info.has_own_placeholders);
	wire_if_given(wire, &file->info.gateway);
	wire_options(wire, &file->info.spec);
	if (version == 4)
		return;
	wire_bool(wire, &file->info.spec.options.docker_socket);
	wire_if_given(wire, &file->info.spec.options.parent);
	WIRE_LIST(wire, file->info.approvals, MAX_APPROVALS, approval_wire);
	WIRE_LIST(wire, file->info.spec.options.repos, MAX_LIST_ITEMS, wire_string);
}
