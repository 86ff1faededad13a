/* What a user has that outlasts sandboxes: volumes, networks, and containers that are kept. */
#pragma once

#include "common/wire.h"
#include "model/spec.h"

#define MAX_DESCRIPTION_SIZE (512 * KIB)
/* Of a kept container's runs, the latest so many have their output kept. */
#define KEPT_RUNS 4
/* As in Docker, for a run whose end nobody saw. */
#define STATUS_UNKNOWN 255

enum resource_kind { RESOURCE_VOLUME, RESOURCE_NETWORK, RESOURCE_CONTAINER, RESOURCE_KINDS };

/* By kind, and ended by NULL. */
extern const char *const resource_kind_names[];

/* How one run of a kept container ended. */
struct run_ending {
	int64_t at; /* on the wall clock; 0 if it has not */
	uint32_t status;
	const char *cause; /* as in a stop record */
	uint32_t restarts;
	strings entered; /* the credentials that may be in its files */
};

struct resource {
	enum resource_kind kind;
	uint32_t owner;
	const char *owner_name, *name, *profile;
	const char *id; /* 64 hex digits */
	pairs labels;
	int64_t created;
	const char *parent; /* the ID of the sandbox that made it, and that it goes with; or NULL */
	bool is_doomed;	    /* its removal has begun, and whoever comes next finishes that */

	struct {
		bool is_anonymous;
		bool is_transient; /* it goes once no sandbox has it */
	} volume;
	struct {
		uint32_t subnet;
		bool is_internal; /* the launcher gives its members no other network */
	} network;
	struct {
		struct sandbox_info sandbox; /* of its latest run */
		struct bytes description;    /* the launcher's, by which it asks for the next */
		strings runs;		     /* their sandboxes' short ids, the latest last */
		struct run_ending ending;    /* of the latest */
	} container;

	/* Only in a list. */
	strings users;	 /* the names of the sandboxes and the kept containers that have it */
	uint64_t size;	 /* of a volume, if that was asked for */
	int64_t expires; /* when `keep` removes a stopped container; 0 for never */
};
typedef LIST(struct resource) resources;

/* What it is found by: a container's ID, or else its name. */
static inline const char *resource_key(const struct resource *resource)
{
	return resource->kind == RESOURCE_CONTAINER ? resource->id : resource->name;
}

struct resource *resources_find(resources all, enum resource_kind kind, const char *key);
/* Whether a sandbox with this spec has it. */
bool resource_is_in(const struct resource *resource, const struct spec *spec);

bool spec_has_resources(const struct spec *spec);

/* What a record says has become of one. */
struct resource_change {
	enum resource_kind kind;
	uint32_t owner;
	const char *action; /* "made", "removed", "joined" or "left" */
	const char *name, *id;
};

static inline struct resource_change resource_change_of(const struct resource *resource,
							const char *action)
{
	return (struct resource_change){ resource->kind, resource->owner, action, resource->name,
					 resource->id };
}
