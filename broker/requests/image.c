/*
 * image, images and pull. The engine gets only the name that the policy has normalised and allowed.
 */
#include "policy/image.h"
#include "broker/clients/images.h"
#include "broker/engine/engine.h"
#include "broker/requests/call.h"
#include "common/hash.h"

/* Progress is only for show, so a part that starts in the middle of a line is dropped. */
static bool pass_progress(void *call, const char *part)
{
	return *part != '{' || CALL_REPLY(call, FRAME_PROGRESS, wire_string, &part);
}

bool call_find_image(struct call *call, bool may_pull, struct image_info *image)
{
	const struct decision *decision = &call->decision;
	struct problem *problem = &call->problem;
	const char *base = operation_is_work(call->message.operation) ? decision->spec.options.base
								      : call->message.image.base;

	/*
	 * The policy has judged the base and not the name, so the engine must not be asked for it.
	 */
	if (base)
		return images_find(&call->arena,
				   (struct find_question){ call->caller.uid, decision->image, base,
							   call_parent_id(call) },
				   image, problem);
	if (engine_inspect_image(&call->arena, decision->image, image, problem))
		return true;
	/* An engine that cannot work at all is a better reason than a missing image. */
	if (problem->code != ERROR_IMAGE_MISSING ||
	    !engine_describe(&(struct engine_info){ 0 }, problem) || !may_pull ||
	    !decision->profile->pull)
		return false;
	if (!call_commit(call, RECORD_PULL, NULL, NULL) ||
	    !engine_pull(decision->image, pass_progress, call, problem))
		return false;
	/* A pull can take long enough for the policy to change. */
	return call_decide(call) &&
	       engine_inspect_image(&call->arena, decision->image, image, problem);
}

bool call_find_image_of(struct call *call, const struct sandbox_info *sandbox,
			struct image_info *image, struct problem *problem)
{
	const char *base = sandbox->spec.options.base,
		   *name = arena_format(&call->arena, UNTAGGED "%s",
					hash_digits(sandbox->image_id));

	return base ? images_find(&call->arena,
				  (struct find_question){ call->caller.uid, name, base,
							  sandbox->spec.options.parent },
				  image, problem)
		    : engine_inspect_image(&call->arena, sandbox->image_id, image, problem);
}

bool request_image(struct call *call)
{
	struct image_info image;

	return call_decide(call) &&
	       call_find_image(call, call->message.operation == OP_PULL, &image) &&
	       CALL_REPLY(call, FRAME_IMAGE, image_wire, &image);
}

static bool is_allowed(const struct policy *own, const char *tag)
{
	EACH(profile, own->profiles)
		if (image_is_allowed(tag, profile->images))
			return true;
	return false;
}

/* Only those that the caller could run. */
bool request_images(struct call *call)
{
	OWNED_ARENA struct arena scratch = { 0 }; /* the caller is not charged for the others */
	const struct policy own = call_policy(call, &scratch);
	listed_images all = { 0 }, allowed = { 0 };

	if (!engine_list_images(&scratch, &all, &call->problem))
		return false;
	EACH(image, all)
		if (is_allowed(&own, image->tag))
			*PUSH(&scratch, allowed) = *image;
	return CALL_REPLY(call, FRAME_IMAGES, listed_images_wire, &allowed);
}
