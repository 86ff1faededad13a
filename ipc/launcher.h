/*
 * The conversation between a launcher and the broker: one `struct message` on a connection, then
 * replies up to FRAME_DONE or FRAME_PROBLEM. Both sides must be of one version.
 */
#pragma once

#include "common/frame.h"
#include "model/codec.h"
#include "model/engine.h"
#include "model/image.h"
#include "model/own_image.h"
#include "model/placeholder.h"
#include "model/problem.h"
#include "model/refusal.h"
#include "policy/policy.h"

#include <limits.h>

#define LAUNCHER_VERSION 3
/*
 * A guard outlives upgrades, so OP_GUARD, OP_LEASE and the frames that it gets from the broker keep
 * this version, with their numbers and their codecs.
 */
#define GUARDS_VERSION 2
#define MAX_REQUEST_SIZE (4 * MIB)

/* The comment after each frame gives its body. */
enum launcher_frame {
	FRAME_REQUEST = 1, /* struct message; the only frame that a launcher sends */
	FRAME_PROBLEM,	   /* struct problem; the same in every version */
	FRAME_DONE,	   /* none */
	FRAME_PROGRESS,	   /* a text: a line of a pull's JSON, or why the engine takes long */
	FRAME_VIEW,	   /* struct view */
	FRAME_SANDBOX,	   /* struct sandbox_info: one that was made, listed or stopped */
	FRAME_CHANGE,	   /* struct sandbox_change */
	FRAME_ENDING,	   /* struct ending */
	FRAME_STATUS,	   /* struct broker_status */
	FRAME_IMAGE,	   /* struct image_info */
	FRAME_IMAGES,	   /* listed_images */
	FRAME_OWN_IMAGES,  /* struct own_list */
	FRAME_TRACE,	   /* struct trace */
	FRAME_ALLOCATIONS, /* allocations */
	FRAME_LEASE,	   /* for a guard; model/protection.h describes it */
	FRAME_GUARD,	   /* a text: the address of the guard of a command's sandbox */
	FRAME_STREAMS,	   /* a command's descriptors only */
	FRAME_REFUSALS,	   /* refused_list: what the proxy refused during a command */
	FRAME_EXIT,	   /* struct exit_report */
	FRAME_RESOURCE,	   /* struct resource */
	FRAME_OUTPUT,	   /* a text: the tail of one run's output, as in `struct ending` */
	FRAME_APPROVAL,	   /* struct approval_change */
	FRAME_REFUSED_OF,  /* struct sandbox_refusals */
	FRAME_CHILD,	   /* struct child_protection, both ways */
};

static inline uint8_t operation_version(enum operation operation)
{
	return operation == OP_GUARD || operation == OP_LEASE ? GUARDS_VERSION : LAUNCHER_VERSION;
}

#define LAUNCHER_READ(frame, type, codec, value)                                                   \
	FRAME_READ(frame, LAUNCHER_VERSION, type, codec, value)

/* All that a launcher needs to judge a request itself, without the whole policy. */
struct view {
	struct caller caller;
	struct policy policy; /* the caller's grant and its profiles only */
	bool has_sandbox;
	struct sandbox_info sandbox;
	struct placeholder_key placeholder_key; /* the caller's own */
};

/* OP_WATCH is answered with one for each of the caller's sandboxes, and then with each change. */
struct sandbox_change {
	enum sandbox_change_kind {
		CHANGE_EXISTS,	/* it was there when the watch began */
		CHANGE_READY,	/* it is new */
		CHANGE_COMMAND, /* a command begins in one that has a `create_token` */
		CHANGE_STATE,	/* of its main job */
		CHANGE_GONE,
		CHANGE_REMOVED, /* a kept container has been; `sandbox` is its last */
		CHANGE_KINDS
	} kind;
	struct sandbox_info sandbox;
	bool has_status; /* it has gone, and its main job had ended with `status` */
	uint32_t status;
	bool was_stopped; /* it has gone because someone asked */
};

/* How one of the caller's sandboxes ended lately. */
struct ending {
	const char *why;	 /* in words; empty if the broker knows of no such sandbox */
	const char *output_tail; /* of its main job, as ipc/builtin.h describes it; or empty */
	refused_list refused;	 /* by the proxy, in all of its life */
	const char *kept;	 /* if it is a stopped container: its ID, for OP_OUTPUT; or NULL */
	uint32_t status;	 /* of that container */
};

/* What OP_APPROVE has done. */
struct approval_change {
	const char *sandbox, *owner; /* by name */
	int64_t until;		     /* on the wall clock; 0 if it is revoked */
};

struct sandbox_refusals {
	const char *name, *id;
	bool is_live;
	refused_list refused;
	approval_list approvals; /* that are in force */
};
typedef LIST(struct sandbox_refusals) refusals_list;

struct broker_status {
	char version[32], policy_path[PATH_MAX], log_dir[PATH_MAX], state_dir[PATH_MAX];
	struct engine_info engine;
	/* Each has the code ERROR_NONE if all is well. */
	struct problem engine_problem, policy_problem, audit_problem;
	bool data_root_hidden;
	uint32_t landlock_abi, engine_gid;
	uint64_t audit_free;
	struct usage usage;
};

/* One tag of an image of the administrator's. */
struct listed_image {
	const char *tag, *id;
	int64_t created; /* in seconds since 1970 */
	uint64_t size;
};
typedef LIST(struct listed_image) listed_images;

/* How a value would appear in the log. */
struct trace {
	const char *fingerprint; /* under the key in use */
	pairs all;		 /* from a key's id to a fingerprint, for each key and spelling */
};

void view_wire(struct wire *wire, struct view *view);
void sandbox_change_wire(struct wire *wire, struct sandbox_change *change);
void ending_wire(struct wire *wire, struct ending *ending);
void approval_change_wire(struct wire *wire, struct approval_change *change);
void sandbox_refusals_wire(struct wire *wire, struct sandbox_refusals *refusals);
void status_wire(struct wire *wire, struct broker_status *status);
void listed_images_wire(struct wire *wire, listed_images *images);
void own_list_wire(struct wire *wire, struct own_list *list);
void trace_wire(struct wire *wire, struct trace *trace);
void allocations_wire(struct wire *wire, allocations *all);
