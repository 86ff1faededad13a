/* The owners of an image's files, for a `caller` sandbox on a remapped engine. */
#pragma once

#include "broker/sandbox/launch.h"

bool owners_are_shifted(const struct launch *launch);
/* Has gangway-storage show them as the image has them, before the guest has confined itself. */
MUST_USE bool owners_unshift(struct launch *launch, const struct container_state *state);
