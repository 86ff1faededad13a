/* The held values that a sandbox has, as its proxy link and its worker both keep them. */
#pragma once

#include "model/held.h"
#include "model/placeholder.h"

/*
 * Copies the fresh ones, and then those of the old that still count. A caller's value lasts for
 * as long as the policy holds its name. One from a file is only ever what the file says now.
 */
held_values held_values_merge(struct arena *arena, held_values old, held_values fresh,
			      held_list held);
