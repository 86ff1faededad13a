/* Each request that is answered with data alone. */
#include "launcher/client/client.h"

#include "common/hash.h"

#include <poll.h>

#define QUICK (8 * SECOND)
/* The broker gives the engine its own time. */
#define WITH_THE_ENGINE (4 * QUICK)
/* For a sandbox that is still starting or ending, a pull, or the log's disk. */
#define SLOW (6 * MINUTE)
/* To measure or delete a large volume. */
#define WITH_A_DISK (2 * SLOW)

static bool ask(const struct client *client, struct message message, int64_t timeout,
		struct frame *frame, struct problem *problem)
{
	OWNED_FD int connection = client_send(client, &message, problem);

	return connection >= 0 && client_next(client, connection, timeout, frame, problem);
}

#define READ(frame, type, codec, value, problem)                                                   \
	(LAUNCHER_READ(frame, type, codec, value) || client_garbled(problem))

/* For a request whose only answer is that it was carried out. */
static bool tell(const struct client *client, struct message message, struct problem *problem)
{
	struct frame frame;

	return ask(client, message, SLOW, &frame, problem) &&
	       (frame.type == FRAME_DONE || client_garbled(problem));
}

bool client_view(const struct client *client, const char *sandbox, struct view *view,
		 struct problem *problem)
{
	struct frame frame;

	*view = (struct view){ 0 };
	return ask(client, (struct message){ OP_VIEW, .view = { sandbox } },
		   *sandbox ? SLOW : QUICK, &frame, problem) &&
	       READ(&frame, FRAME_VIEW, view_wire, view, problem);
}

struct ending client_ending(const struct client *client, const char *sandbox)
{
	struct ending ending = { 0 };
	struct problem problem;
	struct frame frame;

	if (ask(client, (struct message){ OP_ENDING, .view = { sandbox } }, QUICK, &frame,
		&problem) &&
	    LAUNCHER_READ(&frame, FRAME_ENDING, ending_wire, &ending))
		return ending;
	return (struct ending){ "", "" };
}

bool client_status(const struct client *client, struct broker_status *status,
		   struct problem *problem)
{
	struct frame frame;

	return ask(client, (struct message){ OP_STATUS }, WITH_THE_ENGINE, &frame, problem) &&
	       READ(&frame, FRAME_STATUS, status_wire, status, problem);
}

static bool ask_for_sandboxes(const struct client *client, struct message message, int64_t timeout,
			      sandbox_infos *list, struct problem *problem)
{
	OWNED_FD int connection = client_send(client, &message, problem);
	struct frame frame;

	while (connection >= 0 && client_next(client, connection, timeout, &frame, problem)) {
		struct sandbox_info info = { 0 };

		if (frame.type == FRAME_DONE)
			return true;
		if (!READ(&frame, FRAME_SANDBOX, sandbox_wire, &info, problem))
			return false;
		*PUSH(client->arena, *list) = info;
	}
	return false;
}

bool client_list(const struct client *client, struct list_request request, sandbox_infos *list,
		 struct problem *problem)
{
	return ask_for_sandboxes(client, (struct message){ OP_LIST, .list = request }, QUICK, list,
				 problem);
}

bool client_stop(const struct client *client, struct stop_request request, sandbox_infos *stopped,
		 struct problem *problem)
{
	return ask_for_sandboxes(client, (struct message){ OP_STOP, .stop = request },
				 SLOW + (int64_t)request.grace, stopped, problem);
}

int client_watch(const struct client *client, struct problem *problem)
{
	return client_send(client, &(struct message){ OP_WATCH }, problem);
}

bool client_next_change(const struct client *client, int connection, struct sandbox_change *change,
			struct problem *problem)
{
	struct frame frame;

	*change = (struct sandbox_change){ 0 };
	fd_wait(connection, POLLIN, NEVER);
	return client_next(client, connection, QUICK, &frame, problem) &&
	       READ(&frame, FRAME_CHANGE, sandbox_change_wire, change, problem);
}

bool client_image(const struct client *client, struct image_request request, bool may_pull,
		  struct image_info *image, struct problem *problem)
{
	struct frame frame;

	*image = (struct image_info){ 0 };
	return ask(client, (struct message){ may_pull ? OP_PULL : OP_IMAGE, .image = request },
		   SLOW, &frame, problem) &&
	       READ(&frame, FRAME_IMAGE, image_wire, image, problem);
}

bool client_images(const struct client *client, listed_images *list, struct problem *problem)
{
	struct frame frame;

	*list = (listed_images){ 0 };
	return ask(client, (struct message){ OP_IMAGES }, WITH_THE_ENGINE, &frame, problem) &&
	       READ(&frame, FRAME_IMAGES, listed_images_wire, list, problem);
}

static bool ask_for_own_images(const struct client *client, struct message message,
			       struct own_list *list, struct problem *problem)
{
	struct frame frame;

	*list = (struct own_list){ 0 };
	return ask(client, message, SLOW, &frame, problem) &&
	       READ(&frame, FRAME_OWN_IMAGES, own_list_wire, list, problem);
}

bool client_own_images(const struct client *client, struct own_images_request request,
		       struct own_list *list, struct problem *problem)
{
	return ask_for_own_images(client, (struct message){ OP_OWN_IMAGES, .own_images = request },
				  list, problem);
}

bool client_save(const struct client *client, struct save_request request, struct image_info *image,
		 struct problem *problem)
{
	struct frame frame;

	*image = (struct image_info){ 0 };
	return ask(client, (struct message){ OP_SAVE, .save = request }, DAY, &frame, problem) &&
	       READ(&frame, FRAME_IMAGE, image_wire, image, problem) &&
	       (text_after(image->id, HASH_PREFIX) || client_garbled(problem));
}

bool client_tag(const struct client *client, struct tag_request request, struct own_image *image,
		struct problem *problem)
{
	struct own_list list;

	if (!ask_for_own_images(client, (struct message){ OP_TAG, .tag = request }, &list, problem))
		return false;
	if (!list.images.n)
		return client_garbled(problem);
	*image = list.images.v[0];
	return true;
}

bool client_rmi(const struct client *client, struct rmi_request request, struct problem *problem)
{
	return tell(client, (struct message){ OP_RMI, .rmi = request }, problem);
}

bool client_resources(const struct client *client, struct resources_request request,
		      resources *list, struct problem *problem)
{
	OWNED_FD int connection = client_send(
		client, &(struct message){ OP_RESOURCES, .resources = request }, problem);
	struct frame frame;

	*list = (resources){ 0 };
	while (connection >= 0 && client_next(client, connection, WITH_A_DISK, &frame, problem)) {
		if (frame.type == FRAME_DONE)
			return true;
		if (!READ(&frame, FRAME_RESOURCE, resource_wire, PUSH(client->arena, *list),
			  problem))
			return false;
	}
	return false;
}

bool client_create(const struct client *client, struct create_request request,
		   struct resource *made, struct problem *problem)
{
	struct frame frame;

	*made = (struct resource){ 0 };
	return ask(client, (struct message){ OP_CREATE, .create = request }, WITH_A_DISK, &frame,
		   problem) &&
	       READ(&frame, FRAME_RESOURCE, resource_wire, made, problem);
}

bool client_remove(const struct client *client, struct remove_request request,
		   struct problem *problem)
{
	struct frame frame;

	return ask(client, (struct message){ OP_REMOVE, .remove = request }, WITH_A_DISK, &frame,
		   problem) &&
	       (frame.type == FRAME_DONE || client_garbled(problem));
}

bool client_join(const struct client *client, enum operation operation, struct join_request request,
		 struct problem *problem)
{
	return tell(client, (struct message){ operation, .join = request }, problem);
}

bool client_output(const struct client *client, const char *id, strings *tails,
		   struct problem *problem)
{
	OWNED_FD int connection =
		client_send(client, &(struct message){ OP_OUTPUT, .view = { id } }, problem);
	struct frame frame;

	*tails = (strings){ 0 };
	while (connection >= 0 && client_next(client, connection, SLOW, &frame, problem)) {
		if (frame.type == FRAME_DONE)
			return true;
		if (!READ(&frame, FRAME_OUTPUT, wire_string, PUSH(client->arena, *tails), problem))
			return false;
	}
	return false;
}

bool client_approve(const struct client *client, struct approval_request request,
		    struct approval_change *change, struct problem *problem)
{
	struct frame frame;

	*change = (struct approval_change){ 0 };
	return ask(client, (struct message){ OP_APPROVE, .approval = request }, SLOW, &frame,
		   problem) &&
	       READ(&frame, FRAME_APPROVAL, approval_change_wire, change, problem);
}

bool client_refusals(const struct client *client, refusals_list *list, struct problem *problem)
{
	OWNED_FD int connection = client_send(client, &(struct message){ OP_REFUSALS }, problem);
	struct frame frame;

	*list = (refusals_list){ 0 };
	while (connection >= 0 && client_next(client, connection, SLOW, &frame, problem)) {
		if (frame.type == FRAME_DONE)
			return true;
		if (!READ(&frame, FRAME_REFUSED_OF, sandbox_refusals_wire,
			  PUSH(client->arena, *list), problem))
			return false;
	}
	return false;
}

bool client_trace(const struct client *client, const char *value, struct trace *trace,
		  struct problem *problem)
{
	struct frame frame;

	*trace = (struct trace){ 0 };
	return ask(client, (struct message){ OP_TRACE, .trace = { value } }, SLOW, &frame,
		   problem) &&
	       READ(&frame, FRAME_TRACE, trace_wire, trace, problem);
}

bool client_prune(const struct client *client, struct prune_request request,
		  struct problem *problem)
{
	return tell(client, (struct message){ OP_PRUNE, .prune = request }, problem);
}

bool client_allocate(const struct client *client, struct allocation_change change,
		     struct problem *problem)
{
	return tell(client, (struct message){ OP_ALLOCATE, .allocation = change }, problem);
}

bool client_allocations(const struct client *client, allocations *all, struct problem *problem)
{
	struct frame frame;

	*all = (allocations){ 0 };
	return ask(client, (struct message){ OP_ALLOCATIONS }, WITH_THE_ENGINE, &frame, problem) &&
	       READ(&frame, FRAME_ALLOCATIONS, allocations_wire, all, problem);
}
