/* A sandbox with --docker is the parent of those that it starts, its children. */
#pragma once

#include "broker/sandbox/table.h"

/* These hold what they return. NULL if it is no child, or its parent has gone. */
struct sandbox *children_find_parent(const struct sandbox *child);
sandbox_list children_list(struct arena *arena, const struct sandbox *parent);
