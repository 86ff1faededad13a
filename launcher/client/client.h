/*
 * The broker's client, for every program that sends requests. This folder has no global, prints
 * nothing and never exits, so a server can use it for many requests at once.
 *
 * Whatever answers false has set `problem`. Whatever is returned lies in the client's arena.
 */
#pragma once

#include "ipc/launcher.h"

struct client {
	struct arena *arena;
	const char *socket;
	/* Gets the text of each FRAME_PROGRESS, and then NULL. May be NULL. */
	void (*on_progress)(void *context, const char *text);
	void *context;
};

/* connection.c: for a caller that does not wait for the answer at once. */

/* One request on a new connection, which is returned; or -1. */
int client_send(const struct client *client, struct message *message, struct problem *problem);
/* The next reply. A refusal, a lost broker and a silent one are all false. */
MUST_USE bool client_next(const struct client *client, int connection, int64_t timeout,
			  struct frame *frame, struct problem *problem);
/* These two set the problem, and return false. */
bool client_found_no_broker(const struct client *client, int error, struct problem *problem);
bool client_garbled(struct problem *problem);

/* questions.c: one function for each request that is not work. */

/* `sandbox` may be empty. */
MUST_USE bool client_view(const struct client *client, const char *sandbox, struct view *view,
			  struct problem *problem);
/* Its texts are empty if the broker does not know, or does not answer. */
struct ending client_ending(const struct client *client, const char *sandbox);
MUST_USE bool client_status(const struct client *client, struct broker_status *status,
			    struct problem *problem);
/* These two add to the list, even if they then fail. */
MUST_USE bool client_list(const struct client *client, struct list_request request,
			  sandbox_infos *list, struct problem *problem);
MUST_USE bool client_stop(const struct client *client, struct stop_request request,
			  sandbox_infos *stopped, struct problem *problem);
/*
 * A connection on which client_next_change waits for each change to the caller's sandboxes; or -1.
 */
int client_watch(const struct client *client, struct problem *problem);
MUST_USE bool client_next_change(const struct client *client, int connection,
				 struct sandbox_change *change, struct problem *problem);

/* With `may_pull`, one that is missing is pulled if the profile allows that. */
MUST_USE bool client_image(const struct client *client, struct image_request request, bool may_pull,
			   struct image_info *image, struct problem *problem);
MUST_USE bool client_images(const struct client *client, listed_images *list,
			    struct problem *problem);
MUST_USE bool client_own_images(const struct client *client, struct own_images_request request,
				struct own_list *list, struct problem *problem);
MUST_USE bool client_save(const struct client *client, struct save_request request,
			  struct image_info *image, struct problem *problem);
MUST_USE bool client_tag(const struct client *client, struct tag_request request,
			 struct own_image *image, struct problem *problem);
MUST_USE bool client_rmi(const struct client *client, struct rmi_request request,
			 struct problem *problem);

MUST_USE bool client_resources(const struct client *client, struct resources_request request,
			       resources *list, struct problem *problem);
MUST_USE bool client_create(const struct client *client, struct create_request request,
			    struct resource *made, struct problem *problem);
MUST_USE bool client_remove(const struct client *client, struct remove_request request,
			    struct problem *problem);
/* `operation` is OP_JOIN or OP_LEAVE. */
MUST_USE bool client_join(const struct client *client, enum operation operation,
			  struct join_request request, struct problem *problem);
/* For each of a kept container's latest runs. It is empty for one that has not told it. */
MUST_USE bool client_output(const struct client *client, const char *id, strings *tails,
			    struct problem *problem);

MUST_USE bool client_approve(const struct client *client, struct approval_request request,
			     struct approval_change *change, struct problem *problem);
MUST_USE bool client_refusals(const struct client *client, refusals_list *list,
			      struct problem *problem);
MUST_USE bool client_trace(const struct client *client, const char *value, struct trace *trace,
			   struct problem *problem);
MUST_USE bool client_prune(const struct client *client, struct prune_request request,
			   struct problem *problem);
MUST_USE bool client_allocate(const struct client *client, struct allocation_change change,
			      struct problem *problem);
MUST_USE bool client_allocations(const struct client *client, allocations *all,
				 struct problem *problem);

/* own_images.c */

/* By a name, or by 12 digits or more of its ID. NULL if there is none. */
const struct own_image *own_image_named(own_images all, const char *name);
/*
 * If the caller has an image of this name, makes the request ask for it. That hides the
 * administrator's.
 */
MUST_USE bool client_prefer_own_image(const struct client *client, const struct view *view,
				      struct image_request *request, struct problem *problem);

/* work.c: run, start and exec. */

/* The profile of that name, or the default for "", if it is granted. */
const struct profile *view_profile(const struct view *view, const char *name);
/* Judges it as the broker will. For OP_EXEC, the view must be of its sandbox. */
MUST_USE bool client_check(const struct client *client, const struct view *view,
			   const struct request *request, struct decision *decision,
			   struct problem *problem);
/*
 * For a request that failed that check: takes every value out, so that it can be sent for the
 * record of its denial. `profile` may be NULL.
 */
void client_withhold(const struct client *client, const struct profile *profile,
		     struct request *request);

/* Each may be NULL. */
struct work_hooks {
	void *context;
	/* A new sandbox runs. None of its output has been read yet. */
	void (*on_sandbox)(void *context, const struct sandbox_info *sandbox);
	/* Takes the descriptors of FRAME_LEASE over, for the sandbox's guard. */
	void (*on_lease)(void *context, struct frame *frame);
	/* Takes a command's streams over. It may serve them until `connection` is readable. */
	bool (*on_streams)(void *context, int connection, struct fds *streams,
			   struct problem *problem);
};

struct work_result {
	struct exit_report report;
	refused_list refused; /* by the proxy, while the command ran */
	const char *guard;    /* of an exec: the address of the sandbox's guard, or NULL */
	bool is_left_over; /* the command has ended, but the broker did not confirm the removal */
};

MUST_USE bool client_work(const struct client *client, const struct request *request,
			  const struct work_hooks *hooks, struct work_result *result,
			  struct problem *problem);
