/*
 * A container is a sandbox, or one that is kept: then each of its runs is a sandbox, and between
 * them it is stopped. What a parent has made is in that sandbox's Docker, and not in its owner's.
 */
#pragma once

#include "launcher/requests/builtins.h"
#include "launcher/requests/resources.h"

enum container_phase {
	CONTAINER_CREATED,
	CONTAINER_RUNNING,
	CONTAINER_RESTARTING,
	CONTAINER_EXITED
};

/* By state, and ended by NULL. */
extern const char *const container_state_names[];

struct container {
	const char *id; /* as Docker's clients know it, which lasts through its runs */
	enum container_phase state;
	int64_t created;
	struct sandbox_info info;    /* of its sandbox, or else of its last */
	const struct resource *kept; /* NULL if it goes when it ends */
	const char *brokers_name;    /* `info` has the one that its owner gave it last */
};
typedef LIST(struct container) containers;

static inline bool container_is_live(const struct container *container)
{
	return container->state != CONTAINER_EXITED;
}

/* The newest first. */
containers own_containers(void);
/* The same, for a caller that outlasts the broker. */
MUST_USE bool containers_ask(containers *all, struct problem *problem);
const struct container *container_with_id(containers all, const char *id);
/* By name, or by any unique start of its id, as in Docker. NULL if there is none. */
const struct container *container_named(containers all, const char *name);
/*
 * The same without `kept` for one that runs, since stopping must work while the broker's disk
 * hangs.
 */
const struct container *container_to_end(const char *name);
const char *container_id_of(const struct sandbox_info *info);
/* As the broker can find it. It knows names, and ids of 12 digits or more. */
const char *container_id(const char *typed);
/* The name for a sandbox of this container: its own, unless the broker knows another by that. */
const char *container_name_for_broker(containers all, const char *name, const char *id);
/* Its command and variables, as description_command gives them. Empty if they are not known. */
struct command container_command(const struct container *container);
/* Whether this sandbox only gives access to a stopped container's files. */
bool sandbox_is_visit(const struct sandbox_info *info);

/*
 * For one that has no sandbox: says that it is not there, or not running. Harnesses run a command
 * again when they see these words, so they mean this and nothing else.
 */
int container_missing(const char *name);
/* Once its command has ended: waits until it shows as stopped, or has gone. */
void container_settle(const char *id);
