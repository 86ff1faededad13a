/* The handlers, by the file that has them, and what they share. */
#pragma once

#include "launcher/api/answer.h"
#include "launcher/api/call.h"

#include <microhttpd.h>

/* system.c */
api_handler api_ping, api_version, api_info, api_events;

/* containers.c */
api_handler api_containers, api_container, api_start, api_stop, api_restart, api_kill, api_rename,
	api_remove, api_prune_containers;
/* With the cleaners. */
containers api_all_containers(void);
/*
 * These refuse the call if there is none. The first may leave `kept` out, as container_to_end does.
 */
const struct container *api_container_briefly(const char *name);
const struct container *api_container_named(const char *name);
void api_need_running(const struct container *container);

/* create.c */
api_handler api_create;

/* streams.c */
api_handler api_attach, api_resize;
/* For the output of a command, with or without a terminal. */
struct answer api_stream_answer(const struct api_call *call, enum manner manner, bool is_terminal);
/* The same, with the streams that the call asks for. */
struct answer api_answer_of_streams(const struct api_call *call, enum manner manner,
				    const struct container *container);
void api_print_logs(const struct container *container, struct log_options options);

/* logs.c */
api_handler api_logs;

/* wait.c */
api_handler api_wait;

/* exec.c */
api_handler api_exec_create, api_exec_start, api_exec_resize, api_exec_inspect;

/* usage.c */
api_handler api_stats, api_top;

/* archives.c */
api_handler api_describe_path, api_get_archive, api_put_archive;

/* images.c */
api_handler api_images, api_image, api_pull, api_tag, api_remove_image, api_prune_images,
	api_commit;
/* A name for an ID, where one is needed. */
const char *api_image_name(const char *given);
/*
 * Removes the caller's own that pass the filters and that no container has. Returns what has gone.
 */
strings api_remove_unused_images(strings filters);
/* Since they took so many bytes. */
uint64_t api_images_freed(uint64_t before);

/* shipping.c */
api_handler api_save, api_load, api_push, api_auth;

/* build.c */
api_handler api_build, api_prune_builds;
#define NO_BUILDKIT                                                                                \
	"there is no BuildKit here; set DOCKER_BUILDKIT=0, as a new login does after 'gangway "    \
	"api enable'"

/* resources.c */
api_handler api_volumes, api_volume, api_create_volume, api_remove_volume, api_prune_volumes;
api_handler api_networks, api_network, api_create_network, api_remove_network, api_prune_networks,
	api_connect, api_disconnect;
_Noreturn void api_prune(const struct api_call *call, enum resource_kind kind);
