/* Listing, making and removing resources. To see or remove one's own takes no grant. */
#include "policy/resources.h"
#include "broker/clients/storage.h"
#include "broker/requests/call.h"
#include "broker/sandbox/volumes.h"
#include "broker/state/resource_files.h"

/* A caller who has seen a container's command end expects to find it stopped. */
#define SETTLING_DEADLINE clock_after(30 * SECOND)

static bool send_resource(struct call *call, const struct resource *resource)
{
	struct resource shown = call_show_resource(call, *resource);

	return CALL_REPLY(call, FRAME_RESOURCE, resource_wire, &shown);
}

/* A caller that does not read our replies makes us hold them, so they are charged meanwhile. */
static bool read_to_send(struct call *call, struct holdings *holdings, uint32_t owner)
{
	if (!holdings_read(holdings, owner, &call->problem))
		return false;
	call->reserved = holdings->arena.size;
	return call_charge(call, 0);
}

static bool send_those_of(struct call *call, uint32_t owner)
{
	const struct resources_request *request = &call->message.resources;
	OWNED_HOLDINGS struct holdings holdings = { 0 };

	table_await_endings(owner, SETTLING_DEADLINE);
	if (!read_to_send(call, &holdings, owner))
		return false;
	EACH(resource, holdings.all) {
		if (resource->kind != request->kind || !call_sees(call, resource->parent))
			continue;
		resource->users = holdings_users(&holdings, resource);
		if (resource->kind == RESOURCE_VOLUME && request->with_sizes &&
		    !storage_ask(STORAGE_MEASURE_VOLUME,
				 (struct entry_question){ owner, resource->name }, &resource->size,
				 &call->problem))
			return false;
		if (!send_resource(call, resource))
			return false;
	}
	return true;
}

bool request_resources(struct call *call)
{
	if (!call->message.resources.all_users)
		return send_those_of(call, call->message.resources.owner);

	const uids owners = resource_files_owners(&call->arena);

	EACH(owner, owners)
		if (!send_those_of(call, *owner))
			return false;
	return true;
}

bool request_output(struct call *call)
{
	OWNED_HOLDINGS struct holdings holdings = { 0 };

	if (!read_to_send(call, &holdings, call->caller.uid))
		return false;

	const struct resource *found =
		resources_find(holdings.all, RESOURCE_CONTAINER, call->message.view.sandbox);
	const strings runs =
		found && call_sees(call, found->parent) ? found->container.runs : (strings){ 0 };

	EACH(run, runs) {
		OWNED_ARENA struct arena scratch = { 0 };
		const char *output = run_file_read_output(&scratch, call->caller.uid, *run);

		if (!CALL_REPLY(call, FRAME_OUTPUT, wire_string, &output))
			return false;
	}
	return true;
}

/* The change is copied, since a denial's record may outlast the holdings. */
static bool record(struct call *call, const struct resource *resource, const char *action)
{
	call->resource = resource_change_of(resource, action);
	call->resource.name = arena_string(&call->arena, resource->name);
	call->resource.id = arena_string(&call->arena, resource->id);
	return call_commit(call, RECORD_RESOURCE, NULL, NULL);
}

bool request_create(struct call *call)
{
	const struct create_request *request = &call->message.create;
	OWNED_HOLDINGS struct holdings holdings = { 0 };
	struct problem *problem = &call->problem;

	if (!call_decide(call) || !holdings_open(&holdings, call->caller.uid, problem))
		return false;

	const struct profile *profile = call->decision.profile;
	struct resource *found = resources_find(holdings.all, request->kind, request->name);

	/* As in Docker, a volume may be made twice. */
	if (found && request->kind == RESOURCE_NETWORK)
		return problem_fail(
			problem, ERROR_NAME_TAKEN,
			"a network named '%s' already exists; use it, or choose another name",
			request->name);
	if (found)
		return send_resource(call, found);

	struct resource made = holdings_describe_new(&holdings, request->kind, &call->caller,
						     profile->name, request->name);

	made.parent = call_parent_id(call);
	made.labels = request->labels;
	made.volume.is_anonymous = request->is_anonymous;
	made.network.is_internal = request->is_internal;
	return policy_has_room_for(profile, request->kind, holdings.all, problem) &&
	       (request->kind != RESOURCE_VOLUME ||
		volumes_open_disk(&call->policy->policy, &call->decision, call->caller.uid, true,
				  problem)) &&
	       record(call, &made, "made") && holdings_add(&holdings, &made, problem) &&
	       send_resource(call, &made);
}

bool request_remove(struct call *call)
{
	static const enum error missing[RESOURCE_KINDS] = { ERROR_NO_SUCH_VOLUME,
							    ERROR_NO_SUCH_NETWORK,
							    ERROR_NO_SUCH_SANDBOX };
	const struct remove_request *request = &call->message.remove;
	const char *kind = resource_kind_names[request->kind];
	OWNED_HOLDINGS struct holdings holdings = { 0 };

	table_await_endings(request->owner, SETTLING_DEADLINE);
	if (!holdings_open(&holdings, request->owner, &call->problem))
		return false;

	struct resource *found = resources_find(holdings.all, request->kind, request->key);

	if (!found || !call_sees(call, found->parent))
		return problem_fail(&call->problem, missing[request->kind],
				    "there is no %s '%.128s'; see 'gangway %s ls'", kind,
				    request->key, kind);

	const strings users = holdings_users(&holdings, found);

	if (users.n)
		return problem_fail(&call->problem, ERROR_IN_USE,
				    "the %s '%s' is in use by %.500s; stop or remove that first",
				    kind, found->name, strings_join(&call->arena, users, ", "));
	return record(call, found, "removed") && holdings_remove(&holdings, found, &call->problem);
}
