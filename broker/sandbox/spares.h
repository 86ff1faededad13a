/*
 * Sandboxes that are made ahead of their request. One has no name and no value, and runs nothing.
 */
#pragma once

#include "broker/sandbox/launch.h"

/* Makes one, and stays until it is taken or has ended. The launch has no variables. */
MUST_USE bool spares_keep(struct launch *launch);
/* Launches it, from a spare if there is one that the decision would have made. */
MUST_USE bool spares_take_or_launch(struct launch *launch);
