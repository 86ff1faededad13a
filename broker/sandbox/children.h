/* A sandbox with --docker is the parent of those that it starts, its children. */
#pragma once

#include "broker/sandbox/table.h"

/* These hold what they return. NULL if it is no child, or its parent has gone. */
struct sandbox *children_find_parent(const struct sandbox *child);
sandbox_list children_list(struct arena *arena, const struct sandbox *parent);
/* A parent can put whatever it has into a child, so those stay out of the child's records too. */
void children_add_parents_secrets(const struct sandbox *child, struct arena *arena, secrets *known);

/* A thread's function, which main sets: takes the calls at a held parent's listener until it ends.
 */
extern void *(*children_accept_calls)(void *parent);

/* The rest are for the owning thread, and do nothing for a sandbox that is no parent or no child.
 */
MUST_USE bool children_listen(struct sandbox *parent);
/* Ends the child if its parent is ending, or has gone. */
void children_check_parent(struct sandbox *child);
/* Once the parent is ending. */
void children_end(struct sandbox *parent);
void children_await(struct sandbox *parent, int64_t deadline);
