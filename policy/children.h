/*
 * What a sandbox with --docker may ask of the broker, and what it is told. `parent` is that
 * sandbox: the broker knows it by the socket that the request came to, and not by anything in the
 * request.
 */
#pragma once

#include "policy/policy.h"

/*
 * Rewrites the message into one of the owner's that concerns only the parent's own children, or
 * refuses it. It is then judged like any of the owner's. Sandboxes' names are left to the look-up.
 */
MUST_USE bool policy_admits_from_parent(struct arena *arena, const struct sandbox_info *parent,
					struct message *message, struct problem *problem);
/* The name that the owner knows it by. name_within_parent is the reverse. */
const char *policy_child_name(struct arena *arena, const struct sandbox_info *parent,
			      const char *name);
/* The parent's mount that this source of a child's lies in. */
const struct mount *policy_parents_mount(const struct sandbox_info *parent,
					 const struct mount *childs);
/* With the parent's own names and paths. */
struct sandbox_info policy_child_as_seen(struct arena *arena, const struct sandbox_info *parent,
					 struct sandbox_info child);
/* Of the owner's part of the policy, what the parent can use, for its launcher's own check. */
struct policy policy_for_parent(struct arena *arena, struct policy owners,
				const struct sandbox_info *parent);
