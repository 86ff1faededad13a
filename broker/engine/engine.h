/* The few things that we ask of Docker. Everything in a path here has been checked first. */
#pragma once

#include "broker/engine/http.h"
#include "ipc/launcher.h"

#define ENGINE_QUICK (10 * SECOND)
#define ENGINE_SLOW (2 * MINUTE)
#define ENGINE_SAVING DAY /* a sandbox must not run again while the engine reads its files */

/* On each container. By these the sweep knows ours, and whose one was if its state file is lost. */
#define LABEL_BROKER "gangway.broker"
#define LABEL_SANDBOX "gangway.sandbox"
#define LABEL_UID "gangway.uid"
#define LABEL_NAME "gangway.name"

/* engine.c */

/* Set while this thread starts a sandbox for a caller, who is told why the engine takes long. */
extern _Thread_local struct engine_waiter {
	part_reader *tell;
	void *context;
} engine_waiter;
extern _Atomic unsigned engine_removals; /* of images, that are under way */

#define ENGINE_GET(path) ((struct http_request){ "GET", (path), .timeout = ENGINE_QUICK })

/*
 * Calls `request.path` in the API version that both sides speak. Returns the HTTP status, or 0 if
 * there was no usable answer. Anything but 2xx sets `problem`. `answer` may be NULL.
 */
int engine_call(struct http_request request, json **answer, struct problem *problem);
/* The same for an answer that has one JSON value on each line. */
int engine_call_for_lines(struct arena *arena, struct http_request request, char **lines,
			  struct problem *problem);
/* The minor number of the API version in use. */
int engine_api_version(void);
/* Sets `problem` if this message of the engine's says that its disk is full. */
bool engine_says_disk_is_full(const char *message, struct problem *problem);

/* info.c */

/* What is absent from the answer to /info, or of another type, stays empty. */
void engine_read_info(json *answer, struct engine_info *info);
/* False also for an engine that cannot work. */
MUST_USE bool engine_describe(struct engine_info *info, struct problem *problem);
/* What a container's creation showed about overlay2 on XFS, which describes as QUOTA_UNTRIED. */
void engine_learn_quota(struct arena *arena, bool works);
enum disk_quota engine_recall_quota(struct arena *arena);

/* images.c */

MUST_USE bool engine_inspect_image(struct arena *arena, const char *name, struct image_info *image,
				   struct problem *problem);
/* Every tag that it has. */
MUST_USE bool engine_list_images(struct arena *arena, listed_images *list, struct problem *problem);
/* `on_part` gets its progress, as the engine sends it. */
MUST_USE bool engine_pull(const char *name, part_reader *on_part, void *context,
			  struct problem *problem);
/* A pull that fails late has already answered 200, and says so in one of its lines. */
MUST_USE bool engine_pull_went_through(char *lines, struct problem *problem);

/* The engine has only the layers of a user's own image, under this name. */
const char *engine_layers_name(struct arena *arena, const char *layers);
/* The paths that a container has added to its image. None if the engine cannot say. */
strings engine_added_paths(struct arena *arena, const char *container);
MUST_USE bool engine_commit(const char *container, const char *layers, struct problem *problem);
/* Whether they are gone. */
bool engine_remove_layers(const char *layers);

/* containers.c */

/* The name of our bridge, on which sandboxes cannot reach each other, or NULL. */
const char *engine_network(struct arena *arena, const char **gateway, struct problem *problem);

/* Containers are named after the broker and the sandbox, and otherwise addressed by full ID. */
const char *engine_container_name(struct arena *arena, const char *short_id);

/* "/start", "/pause" or "/unpause". */
bool engine_act(const char *container, const char *action, struct problem *problem);

struct container_state {
	bool exists;
	uint32_t pid;	     /* 0 unless it runs */
	strings layers;	     /* of its root, if that is an overlay; the topmost first */
	const char *changes; /* the upper directory of that */
};

MUST_USE bool engine_state(struct arena *arena, const char *container,
			   struct container_state *state, struct problem *problem);
/* Its exit status, or 0 if it does not end in time. */
int64_t engine_wait(const char *container, int64_t timeout);
/* For a container that is ending. `last_survived` is when a command last reported such a kill. */
bool engine_killed_for_memory(const char *container, int64_t last_survived);
bool engine_remove(const char *container);

/* One of ours, as far as its labels tell. */
struct listed_container {
	const char *id;
	bool has_run;
	struct sandbox_info sandbox; /* its short id, name, image and owner's uid */
};
typedef LIST(struct listed_container) listed_containers;

MUST_USE bool engine_list(struct arena *arena, listed_containers *containers);
