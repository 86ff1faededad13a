/* A container's state, as `docker inspect` has it. */
#pragma once

#include "launcher/docker/docker.h"

/* Adds RestartCount and State, and returns the latter. */
json *container_add_state(json *object, const struct container *container);
