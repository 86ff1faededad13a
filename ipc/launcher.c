/* The codecs of the broker's replies. A change here needs a new LAUNCHER_VERSION. */
#include "ipc/launcher.h"

#include "policy/codec.h"

void view_wire(struct wire *wire, struct view *view)
{
	caller_wire(wire, &view->caller);
	policy_wire(wire, &view->policy);
	wire_bool(wire, &view->has_sandbox);
	if (view->has_sandbox)
		sandbox_wire(wire, &view->sandbox);
	placeholder_wire_key(wire, &view->placeholder_key);
}

void sandbox_change_wire(struct wire *wire, struct sandbox_change *change)
{
	wire_below(wire, &change->kind, CHANGE_KINDS);
	sandbox_wire(wire, &change->sandbox);
	wire_bool(wire, &change->has_status);
	wire_u32(wire, &change->status);
	wire_bool(wire, &change->was_stopped);
}

void ending_wire(struct wire *wire, struct ending *ending)
{
	wire_string(wire, &ending->why);
	wire_string(wire, &ending->output_tail);
	refused_wire(wire, &ending->refused);
	wire_if_given(wire, &ending->kept);
	wire_u32(wire, &ending->status);
}

void approval_change_wire(struct wire *wire, struct approval_change *change)
{
	wire_string(wire, &change->sandbox);
	wire_string(wire, &change->owner);
	wire_i64(wire, &change->until);
}

void sandbox_refusals_wire(struct wire *wire, struct sandbox_refusals *refusals)
{
	wire_string(wire, &refusals->name);
	wire_string(wire, &refusals->id);
	wire_bool(wire, &refusals->is_live);
	refused_wire(wire, &refusals->refused);
	WIRE_LIST(wire, refusals->approvals, MAX_APPROVALS, approval_wire);
}

static void wire_engine(struct wire *wire, struct engine_info *engine)
{
	wire_chars(wire, engine->version, sizeof engine->version);
	wire_chars(wire, engine->api, sizeof engine->api);
	wire_chars(wire, engine->driver, sizeof engine->driver);
	wire_chars(wire, engine->cgroup_version, sizeof engine->cgroup_version);
	wire_chars(wire, engine->data_root, sizeof engine->data_root);
	wire_chars(wire, engine->cdi_folders, sizeof engine->cdi_folders);
	wire_u32(wire, &engine->cpus);
	wire_below(wire, &engine->disk_quota, QUOTA_COUNT);
	wire_u32(wire, &engine->remapped_uid);
	wire_u32(wire, &engine->remapped_gid);
	wire_bool(wire, &engine->rootless);
	wire_bool(wire, &engine->remapped);
	wire_bool(wire, &engine->limits_memory);
	wire_bool(wire, &engine->limits_swap);
	wire_bool(wire, &engine->limits_cpu);
	wire_bool(wire, &engine->limits_pids);
	wire_bool(wire, &engine->no_firewall);
}

void status_wire(struct wire *wire, struct broker_status *status)
{
	wire_chars(wire, status->version, sizeof status->version);
	wire_chars(wire, status->policy_path, sizeof status->policy_path);
	wire_chars(wire, status->log_dir, sizeof status->log_dir);
	wire_chars(wire, status->state_dir, sizeof status->state_dir);
	wire_engine(wire, &status->engine);
	problem_wire(wire, &status->engine_problem);
	problem_wire(wire, &status->policy_problem);
	problem_wire(wire, &status->audit_problem);
	wire_bool(wire, &status->data_root_hidden);
	wire_u32(wire, &status->landlock_abi);
	wire_u32(wire, &status->engine_gid);
	wire_u64(wire, &status->audit_free);
	usage_wire(wire, &status->usage);
}

static void wire_listed_image(struct wire *wire, struct listed_image *image)
{
	wire_string(wire, &image->tag);
	wire_string(wire, &image->id);
	wire_i64(wire, &image->created);
	wire_u64(wire, &image->size);
}

void listed_images_wire(struct wire *wire, listed_images *images)
{
	WIRE_LIST(wire, *images, WIRE_MANY, wire_listed_image);
}

static void wire_own_image(struct wire *wire, struct own_image *image)
{
	wire_u32(wire, &image->uid);
	wire_string(wire, &image->id);
	wire_string(wire, &image->parent);
	wire_string(wire, &image->base);
	wire_string(wire, &image->key);
	wire_strings(wire, &image->names);
	wire_strings(wire, &image->credentials);
	wire_u64(wire, &image->whole_size);
	wire_i64(wire, &image->created);
	wire_bool(wire, &image->in_use);
}

void own_list_wire(struct wire *wire, struct own_list *list)
{
	WIRE_LIST(wire, list->images, WIRE_MANY, wire_own_image);
	wire_u64(wire, &list->size);
}

void trace_wire(struct wire *wire, struct trace *trace)
{
	wire_string(wire, &trace->fingerprint);
	wire_pairs(wire, &trace->all);
}

void allocations_wire(struct wire *wire, allocations *all)
{
	WIRE_LIST(wire, *all, WIRE_MANY, allocation_wire);
}
