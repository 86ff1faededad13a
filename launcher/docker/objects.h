/* A container and an image as `docker inspect` describes them. */
#pragma once

#include "launcher/docker/docker.h"

json *container_object(const struct container *container);
/* NULL with `problem` set. */
json *image_object(const char *name, struct problem *problem);
