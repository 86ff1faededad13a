/* What a caller can ask for. Anyone can write a launcher, so a request proves nothing. */
#pragma once

#include "model/allocation.h"
#include "model/command.h"
#include "model/protection.h"
#include "model/resource.h"

/*
 * The comment after each operation names its member of `struct message`. ipc/launcher.h has the
 * replies.
 */
enum operation {
	OP_VIEW,	/* view */
	OP_RUN,		/* work */
	OP_START,	/* work */
	OP_EXEC,	/* work */
	OP_PREPARE,	/* work: a spare, for a later OP_RUN or OP_START with these settings */
	OP_STOP,	/* stop */
	OP_LIST,	/* list */
	OP_WATCH,	/* none */
	OP_ENDING,	/* view */
	OP_STATUS,	/* none */
	OP_IMAGE,	/* image */
	OP_PULL,	/* image */
	OP_IMAGES,	/* none */
	OP_OWN_IMAGES,	/* own_images */
	OP_SAVE,	/* save */
	OP_TAG,		/* tag */
	OP_RMI,		/* rmi */
	OP_TRACE,	/* trace */
	OP_PRUNE,	/* prune */
	OP_ALLOCATE,	/* allocation */
	OP_ALLOCATIONS, /* none */
	OP_GUARD,	/* guard */
	OP_LEASE,	/* view: a guard's request for a new lease, after a restart of the broker */
	OP_RESOURCES,	/* resources */
	OP_CREATE,	/* create: a volume or a network */
	OP_REMOVE,	/* remove: one of those, or a kept container */
	OP_JOIN,	/* join */
	OP_LEAVE,	/* join */
	OP_OUTPUT,	/* view: what the runs of the kept container with that ID wrote */
	OP_APPROVE,	/* approval */
	OP_REFUSALS,	/* none: what the proxy has refused the caller's sandboxes */
	OP_COUNT
};

/* A request for work: a sandbox, a command, or both. This is what policy_decide judges. */
struct request {
	enum operation operation;
	const char *name;    /* of the sandbox */
	const char *context; /* "gateway", or empty */
	bool withheld;	     /* the launcher's own check said no, so this is only for the record */
	/* OP_EXEC sends none. Whoever judges one puts the running sandbox's here. */
	struct spec_request spec;
	struct command command;
	struct protection protection;
	struct bytes description; /* for KEPT_FIRST_RUN, as in `struct resource` */
};

struct view_request {
	const char *sandbox; /* one of the caller's, or empty */
};

struct stop_request {
	uint32_t owner;
	const char *sandbox; /* unless `all` */
	bool all;
	uint64_t grace; /* how long its processes get to end by themselves */
};

struct list_request {
	bool all_users;
	bool spares; /* in place of the sandboxes */
};

struct image_request {
	const char *profile, *name;
	const char *base; /* as in `struct spec_options` */
};

struct own_images_request {
	uint32_t owner; /* unless `all_users` */
	bool all_users;
	bool with_cache; /* also the steps of builds, which have no name */
};

/* With the digits of its ID, this names any image of the caller's, a step of a build too. */
#define UNTAGGED "docker.io/library/untagged:"
#define MAX_SETTINGS_SIZE (256 * KIB)

/*
 * In these two, `settings` is the Config of `docker image inspect` as JSON, or empty for the same
 * as before. An empty one among `names` stands for UNTAGGED and the image's ID.
 */
struct save_request {
	const char *sandbox, *settings;
	strings names;
	const char *cache_key; /* hex digits, by which a later build finds this step; or empty */
	strings sources;       /* the IDs of the images that files were copied from */
};

struct tag_request {
	struct image_request image;
	const char *settings;
	strings names;
};

struct rmi_request {
	uint32_t owner;
	strings names; /* in full */
	bool cache;    /* the steps of builds go too */
};

struct trace_request {
	const char *value;
};

/* Root's launcher is about to remove these of the log's files. */
struct prune_request {
	uint64_t first_seq, last_seq, files;
	const char *head; /* the hash of the last line that goes */
	const char *before;
	const char *archive; /* where they go, or empty */
	const char *fault;   /* why they were not whole, or empty */
};

/* What a guard has done or found. */
struct guard_request {
	const char *sandbox; /* its whole ID */
	pairs actions;	     /* a path and its new name, or "" where it only lost its setuid bits */
	variables secrets;
	enum search_extent search;
};

struct resources_request {
	enum resource_kind kind;
	uint32_t owner; /* unless `all_users` */
	bool all_users, with_sizes;
};

struct create_request {
	enum resource_kind kind;
	const char *profile, *name;
	pairs labels;
	bool is_anonymous; /* of a volume */
	bool is_internal;  /* of a network */
};

struct remove_request {
	enum resource_kind kind;
	uint32_t owner;
	const char *key;
};

struct join_request {
	const char *sandbox; /* or the ID of a kept container */
	struct join join;
};

struct approval_request {
	uint32_t owner; /* or NO_UID, for whoever has a sandbox of that name */
	const char *sandbox, *host;
	uint64_t duration; /* 0 for the longest */
	bool revokes;
};

struct message {
	enum operation operation;
	union {
		struct request work;
		struct view_request view;
		struct stop_request stop;
		struct list_request list;
		struct image_request image;
		struct own_images_request own_images;
		struct save_request save;
		struct tag_request tag;
		struct rmi_request rmi;
		struct trace_request trace;
		struct prune_request prune;
		struct allocation_change allocation;
		struct guard_request guard;
		struct resources_request resources;
		struct create_request create;
		struct remove_request remove;
		struct join_request join;
		struct approval_request approval;
	};
};

static inline bool operation_is_work(enum operation operation)
{
	return operation >= OP_RUN && operation <= OP_PREPARE;
}
