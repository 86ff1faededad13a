/*
 * From a decision to a running guest. Until its record is synced, a launch moves no value, and
 * starts nothing but the survey of a new image, which has a record of its own.
 */
#pragma once

#include "broker/engine/create.h"
#include "broker/sandbox/holdings.h"
#include "broker/sandbox/table.h"
#include "ipc/formatter.h"
#include "ipc/guest.h"
#include "policy/policy.h"

struct launch {
	/* Given. */
	struct arena *arena;
	struct caller *caller;
	int caller_fd; /* to notice that the caller has gone */
	int guard_fd;  /* for the guard's lease: the caller, or for a child its parent's guard */
	const struct request *request;
	const struct decision *decision;
	const struct policy *policy;
	struct quotas quotas;
	const struct image_info *image;
	/* Syncs a record of `sandbox`: of this kind, or for RECORD_NONE the request's own. */
	bool (*record)(struct launch *launch, enum record_kind kind);
	void *context;
	struct problem *problem;

	/* The steps' own. `sandbox` is left held, if it is not NULL. */
	struct engine_info engine;
	struct sandbox *sandbox;
	const char *spare_key; /* if it is to be a spare */
	bool is_in_table, sent_descriptors;
	struct sandbox_info info;
	struct layout layout;
	int mounter; /* a channel, or -1; closing it removes the staging area */
	pairs binds; /* from a staging path to a destination, for the mounts that are not nested */
	int listener;
	struct holdings holdings;
	struct resource_change resource; /* for RECORD_RESOURCE */
	pairs unfilled; /* from the name of a volume that is still to be filled to its destination
			 */
	const char *gateway;
	struct guest_ids owner; /* in a remapped sandbox, who owns the caller's files */
};

/*
 * Opens `launch->mounter` at its first use, so that one child of the mounter's serves the launch.
 */
int launch_mounter(struct launch *launch);

/* The sandbox that the decision describes, with this id. It points into the launch. */
struct sandbox_info launch_describe(const struct launch *launch, const char *id);

/* The last two are the halves of the first, for spares.c. */
enum launch_plan { LAUNCH_AFRESH, LAUNCH_AS_A_SPARE, LAUNCH_FROM_A_SPARE };

/*
 * After false, nothing is left of the sandbox. Unless it is a spare, it now belongs to its watcher.
 */
MUST_USE bool launch_run(struct launch *launch, enum launch_plan plan);
