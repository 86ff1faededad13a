/*
 * tag, rmi, and the list of a user's own images. gangway-images keeps the catalogue, reads the
 * caller's words and holds the quota. Here a change is judged and put on record.
 */
#include "broker/clients/images.h"
#include "broker/requests/call.h"
#include "broker/sandbox/holdings.h"
#include "broker/sandbox/sweep.h"

/* False if that cannot be told, since a stopped container's image must not be deleted. */
static bool find_images_in_use(struct call *call, uint32_t owner, strings *ids,
			       struct problem *problem)
{
	OWNED_HOLDINGS struct holdings holdings = { 0 };

	if (!holdings_read(&holdings, owner, problem))
		return false;
	EACH(sandbox, holdings.live)
		strings_add(&call->arena, ids, arena_string(&call->arena, sandbox->image_id));
	EACH(resource, holdings.all)
		if (resource->kind == RESOURCE_CONTAINER)
			strings_add(
				&call->arena, ids,
				arena_string(&call->arena, resource->container.sandbox.image_id));
	return true;
}

static uint32_t owner_of_change(const struct call *call)
{
	return call->message.operation == OP_RMI ? call->message.rmi.owner : call->caller.uid;
}

bool call_begin_image_change(struct call *call, int channel, struct change_question question,
			     struct change_answer *answer)
{
	const struct profile *profile = call->decision.profile;

	question.owner = owner_of_change(call);
	question.message = call->message;
	question.maker = call_parent_id(call);
	if (profile) {
		question.profile = profile->name;
		question.quota = profile->own_images;
	}
	if (!find_images_in_use(call, question.owner, &question.in_use, &call->problem) ||
	    !images_change(channel, &call->arena, &question, answer, &call->problem))
		return false;
	call->change = answer->change;
	return call_charge(call, 0);
}

bool call_finish_image_change(struct call *call, int channel, bool is_done)
{
	const uint32_t owner = owner_of_change(call);
	struct problem *problem = is_done ? &call->problem : &(struct problem){ 0 };
	struct finish_question finish = { is_done };

	/* End the owner's spares: they would pin a deleted image's layers. */
	if (is_done)
		table_end_spares(&owner);
	call->needs_no_denial = find_images_in_use(call, owner, &finish.in_use, problem) &&
				images_finish(channel, finish, problem) && is_done;
	sweep_images();
	return call->needs_no_denial;
}

/* For a change that the engine has no part in. */
static bool change_catalogue(struct call *call, struct change_answer *answer)
{
	OWNED_FD int channel = images_open();

	return call_begin_image_change(call, channel, (struct change_question){ 0 }, answer) &&
	       call_finish_image_change(call, channel,
					call_commit(call, call->record_kind, NULL, NULL));
}

bool request_tag(struct call *call)
{
	struct change_answer answer = { 0 };

	return call_decide(call) && change_catalogue(call, &answer) &&
	       CALL_REPLY(call, FRAME_OWN_IMAGES, own_list_wire, &answer.tagged);
}

bool request_rmi(struct call *call)
{
	return change_catalogue(call, &(struct change_answer){ 0 });
}

bool request_own_images(struct call *call)
{
	struct list_question question = { call->message.own_images, .maker = call_parent_id(call) };
	struct own_list list = { 0 };

	return find_images_in_use(call, question.request.owner, &question.in_use, &call->problem) &&
	       images_list(&call->arena, question, &list, &call->problem) && call_charge(call, 0) &&
	       CALL_REPLY(call, FRAME_OWN_IMAGES, own_list_wire, &list);
}
