/* A container and an image as `docker inspect` describes them. */
#pragma once

#include "launcher/docker/docker.h"

json *container_object(const struct container *container);
/* Parts of that. `all` are the caller's networks. */
void container_add_networks(json *settings, const struct container *container, resources all);
const char *container_network_mode(const struct spec *spec);
void container_add_mounts(json *mounts, const struct spec *spec);
/* NULL with `problem` set. */
json *image_object(const char *name, struct problem *problem);
