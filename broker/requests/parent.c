/* Calls from inside a sandbox with --docker. policy/children.c has already narrowed the message. */
#include "broker/requests/call.h"
#include "broker/sandbox/lease.h"
#include "broker/sandbox/mounts.h"
#include "broker/sandbox/proxy_link.h"
#include "common/path.h"
#include "policy/children.h"

const char *call_parent_id(const struct call *call)
{
	return call->parent ? call->parent_info.id : NULL;
}

bool call_sees(const struct call *call, const char *parent)
{
	return !call->parent || streq(text_or_empty(parent), call->parent_info.id);
}

struct sandbox *call_find_sandbox(struct call *call, const char *name)
{
	struct sandbox *found =
		call->parent ? table_find(call->caller.uid,
					  policy_child_name(&call->arena, &call->parent_info, name))
			     : NULL;
	struct sandbox_info info;

	if (!found)
		found = table_find(call->caller.uid, name);
	if (!found || !call->parent)
		return found;
	sandbox_describe(found, &info);
	if (call_sees(call, info.spec.options.parent))
		return found;
	sandbox_release(found);
	return NULL;
}

struct sandbox_info call_show_sandbox(struct call *call, struct sandbox_info info)
{
	return call->parent ? policy_child_as_seen(&call->arena, &call->parent_info, info) : info;
}

struct resource call_show_resource(struct call *call, struct resource resource)
{
	if (!call->parent)
		return resource;
	resource.name = name_within_parent(resource.parent, resource.name);
	EACH(user, resource.users)
		*user = name_within_parent(resource.parent, *user);
	if (resource.kind == RESOURCE_CONTAINER)
		resource.container.sandbox = call_show_sandbox(call, resource.container.sandbox);
	resource.parent = NULL;
	return resource;
}

struct policy call_policy(struct call *call, struct arena *arena)
{
	const struct policy owners = policy_for_caller(arena, &call->policy->policy, &call->caller);

	return call->parent ? policy_for_parent(arena, owners, &call->parent_info) : owners;
}

/*
 * A parent has only placeholders, and its proxy link their values. A value of the parent's own
 * making is refused: held in a child, it would get round `exclusive`.
 */
static bool inherit_values(struct call *call, variables env, variables asked)
{
	EACH(variable, env) {
		if (variable->kind != VARIABLE_HELD)
			continue;

		bool is_parents = strings_have(call->parent_info.credentials, variable->name);

		if (is_parents &&
		    !*held_named(call->decision.profile->held, variable->name)->source)
			is_parents = (variable->value = proxy_link_value(
					      call->parent, &call->arena,
					      (struct pair){ variable->name, variable->value }));
		if (!is_parents)
			return problem_fail(&call->problem, ERROR_ENV_NOT_ALLOWED,
					    "%s is held, so a container gets it only from a "
					    "sandbox that was given "
					    "it, as that sandbox's placeholder; leave it out, or "
					    "have the sandbox started with -e %s",
					    variable->name, variable->name);
		/* The request's values are wiped once they have been handed on. */
		EACH(own, asked)
			if (streq(own->name, variable->name))
				own->value = variable->value;
	}
	return true;
}

/* The owner may have put something else at the path of a mount that the parent still has. */
static bool check_parents_mounts(struct call *call)
{
	EACH(own, call->parent_info.spec.mounts)
		EACH(mount, call->decision.spec.mounts)
			if (!mount_is_volume(own) && path_within(mount->source, own->source) &&
			    !mounts_find_again(&call->parent_info.owner, own))
				return problem_fail(
					&call->problem, ERROR_MOUNT_CHANGED,
					"what this sandbox has at %s was moved or replaced on the "
					"host; have the sandbox started anew",
					own->target);
	return true;
}

bool call_inherit(struct call *call)
{
	uint64_t *lifetime = &call->decision.spec.limits[LIMIT_LIFETIME];

	if (!call->parent)
		return true;
	if (!inherit_values(call, call->decision.command.env, call->message.work.command.env))
		return false;
	if (call->message.operation == OP_EXEC)
		return true;
	/* Its guest ends it then, even if there is no broker. */
	*lifetime = (uint64_t)number_min((int64_t)*lifetime,
					 call->parent_info.left > 0 ? call->parent_info.left : 1);
	return check_parents_mounts(call) &&
	       inherit_values(call, call->decision.spec.env, call->message.work.spec.env);
}

/* The parent sees only the cover of such a file, and so cannot say which file it means. */
static void pin_masked_files(const struct sandbox_info *parent, mount_list mounts,
			     cover_list covers)
{
	EACH(mount, mounts)
		EACH(cover, covers)
			if (cover->text && streq(cover->target, mount->target) &&
			    policy_parents_mount(parent, mount)) {
				mount->device = policy_parents_mount(parent, mount)->device;
				mount->inode = cover->inode;
			}
}

bool call_inherit_guard(struct call *call, int *guard)
{
	struct request *work = &call->message.work;
	struct child_protection child = { 0 };
	bool has_hosts_files = false;

	if (!call->parent || !*call->parent_info.guard)
		return true;
	EACH(mount, work->spec.mounts) {
		struct mount *told = PUSH(&call->arena, child.mounts);

		*told = *mount;
		told->source = mount_is_volume(mount) ? "" : mount->source;
		has_hosts_files |= !mount_is_volume(mount);
	}
	if (!has_hosts_files)
		return true;
	call->has_asked_guard = true;
	if ((*guard = lease_ask_for_child(call->parent, &call->arena, &child, &call->problem)) < 0)
		return false;
	pin_masked_files(&call->parent_info, work->spec.mounts, child.covers);
	work->protection = (struct protection){ call->parent_info.guard, child.covers,
						child.secrets, child.search, child.watches_all };
	return call_charge(call, 0);
}
