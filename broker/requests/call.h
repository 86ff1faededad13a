/* One connection from a launcher: one request, served by one thread. Only this folder sees it. */
#pragma once

#include "broker/sandbox/table.h"
#include "broker/state/policy_in_force.h"
#include "ipc/formatter.h"

struct call {
	struct arena arena;
	int fd, pid;
	uint32_t counted_uid; /* whose budgets it draws on */
	size_t charged;	      /* of their memory */
	size_t reserved;      /* of that, for what is not in the arena */
	struct caller caller;
	/* If it came to a parent's socket: that sandbox, held. `caller` is then its owner. */
	struct sandbox *parent;
	struct sandbox_info parent_info;
	struct message message;
	size_t request_size;
	enum record_kind record_kind;
	struct policy_in_force *policy;
	struct decision decision;
	struct sandbox *sandbox;	 /* held until the call ends */
	uint64_t seq;			 /* of its record */
	struct image_change change;	 /* for that record, from gangway-images */
	struct resource_change resource; /* for that record, too */
	struct approval approval;	 /* and so is this */
	struct fds to_guard; /* a child's channel to its parent's guard, if it has one */
	struct problem problem;
	bool only_to_stop, malformed, sent_descriptors, has_asked_guard;
	bool needs_no_denial; /* it is on record, or its failure is an ordinary answer */
};

/* One for each request. It answers true once it has sent its replies, or sets `call->problem`. */
typedef bool call_handler(struct call *call);
call_handler request_run, request_start, request_prepare, request_exec, request_stop;
call_handler request_view, request_ending, request_list, request_watch, request_status;
call_handler request_image, request_images, request_own_images, request_save, request_tag,
	request_rmi;
call_handler request_trace, request_prune, request_allocate, request_allocations;
call_handler request_guard, request_lease, request_approve, request_refusals;
call_handler request_resources, request_create, request_remove, request_output, request_join,
	request_leave;

/* All that answer false below have set `call->problem`. */

/* Charges the caller for all that the call holds now, and for `more` that it is about to take. */
bool call_charge(struct call *call, size_t more);
/* Judges the request by the policy in force now. */
MUST_USE bool call_decide(struct call *call);
/* Of a sandbox that the caller no longer has. */
struct ending call_ending(struct call *call, const char *name);
/* Sets the problem, with how that sandbox ended if it has lately. Returns false. */
bool call_lacks_sandbox(struct call *call, const char *name, bool only_looks);
/* Whether the decided sandbox may have a link to or from the caller's sandbox of this name. */
MUST_USE bool call_check_link(struct call *call, const char *name);

/*
 * record.c: syncs the record of what is about to be done, and gives up if the call's sandbox is
 * stopped. `sandbox` is for work or a save, and `traces` for OP_TRACE.
 */
MUST_USE bool call_commit(struct call *call, enum record_kind kind,
			  const struct sandbox_info *sandbox, pairs *traces);
/* Of `call->problem`. False if the caller's denials are only counted by now. */
bool call_record_refusal(struct call *call, enum record_kind kind);

#define REPLY_DEADLINE clock_after(5 * SECOND)

bool call_send(struct call *call, uint8_t type, const struct wire *body);

#define CALL_REPLY(call, type, codec, value)                                                       \
	({                                                                                         \
		OWNED_ARENA struct arena scratch_ = { 0 };                                         \
		struct wire body_ = WIRE_ENCODE(&scratch_, codec, value);                          \
		call_send(call, type, &body_);                                                     \
	})

/* Tells the launcher where to ask what the sandbox's guard has done, if it has one. */
bool call_name_guard(struct call *call, const struct sandbox_info *sandbox);

/* A sandbox that is still starting may be waiting for a slow engine. */
#define READY_DEADLINE clock_after(5 * MINUTE)
#define ENDING_DEADLINE clock_after(3 * SECOND)
#define REMOVAL_DEADLINE clock_after(2 * MINUTE)

/* parent.c: what differs for a call from a parent. For any other call, these change nothing. */
/* The ID of the parent, or NULL. */
const char *call_parent_id(const struct call *call);
/* Whether the caller may know of a thing that this parent has made. `parent` may be NULL. */
bool call_sees(const struct call *call, const char *parent);
/* As table_find, for the caller's sandboxes. */
struct sandbox *call_find_sandbox(struct call *call, const char *name);
/* These give them the names and the paths that the caller knows. */
struct sandbox_info call_show_sandbox(struct call *call, struct sandbox_info info);
struct resource call_show_resource(struct call *call, struct resource resource);
/* The part of the policy that the caller can use. */
struct policy call_policy(struct call *call, struct arena *arena);
/* After the decision: a child gets no credential and no time that its parent lacks. */
MUST_USE bool call_inherit(struct call *call);
/* Before it: a child gets its parent's guard and covers. `*guard` is left as it is if it needs
 * none. */
MUST_USE bool call_inherit_guard(struct call *call, int *guard);

/* image.c: finds the decided image, pulling it if the profile allows. */
MUST_USE bool call_find_image(struct call *call, bool may_pull, struct image_info *image);

/* By the ID of a sandbox's image, whatever its name is by now. */
MUST_USE bool call_find_image_of(struct call *call, const struct sandbox_info *sandbox,
				 struct image_info *image, struct problem *problem);

/* own_images.c: the two steps of a change to a user's images, on a channel from images_open. */
MUST_USE bool call_begin_image_change(struct call *call, int channel,
				      struct change_question question,
				      struct change_answer *answer);
/* Unless `is_done`, the reason why not stays in `call->problem`. */
MUST_USE bool call_finish_image_change(struct call *call, int channel, bool is_done);
