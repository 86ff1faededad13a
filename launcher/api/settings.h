/*
 * A create request, as the options of `docker create`. Nothing here asks the broker or changes a
 * file.
 */
#pragma once

#include "launcher/api/fields.h"
#include "launcher/docker/run_options.h"

struct api_settings {
	struct docker_run run;
	struct winsize console;
	bool publishes_all;
	bool keeps_images_command; /* though it has cleared the entrypoint */
	strings sources_to_make;   /* of mounts */
};

/* Ends the process at a field that cannot be honoured or narrowed. */
struct api_settings settings_read(json *body);
/* Each is NAME=VALUE, or a name with no value. */
variables settings_variables(struct fields_of fields);
/* Of a container in a network. Returns its aliases. */
strings settings_read_endpoint(struct fields_of endpoint);

/* host_settings.c and mount_settings.c, for the parts of HostConfig. */
void settings_read_host(struct fields_of host, struct api_settings *settings);
void settings_read_mounts(struct fields_of host, struct api_settings *settings);
/* For a path of Config.Volumes, unless something is mounted there. */
void settings_add_anonymous_volume(struct docker_run *run, const char *path);
