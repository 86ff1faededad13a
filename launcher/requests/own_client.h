/* The client of this process, as its environment sets it up, and what the commands share. */
#pragma once

#include "launcher/client/client.h"
#include "launcher/requests/user.h"

const struct client *own_client(void);
const char *broker_socket(void);
/* GANGWAY_SOCKET=..., for a process that works in another directory. */
const char *broker_variable(void);
/* Of a file in the broker's run directory. */
const char *broker_run_path(const char *name);
/* The one that GANGWAY_PROFILE names, or "" for the default. */
const char *own_profile(void);
/* With every string empty. One for a new sandbox names the allocation of the job that we run in. */
struct request request_new(enum operation operation);

/* Ends the process on failure. */
sandbox_infos own_sandboxes(void);
/* These also say what each sandbox's guard has done. */
MUST_USE bool sandboxes_stop(struct stop_request request, sandbox_infos *stopped,
			     struct problem *problem);
MUST_USE bool sandbox_stop(const char *name, struct problem *problem);

/*
 * Whether the broker no longer takes our requests, and an upgrade has put a newer program in our
 * place.
 */
bool launcher_is_outdated(void);

bool profile_offers_network(const struct profile *profile, enum network network);
/*
 * For callers that expect a network: the first that the profile lists other than `none`, or NULL.
 */
const char *profile_way_out(const struct profile *profile);
/* For a setting that was written for Docker. `profile` may be NULL. */
const char *profile_in_place_of_bridge(const struct profile *profile);

/* From a file, or for NULL the one that the broker has published. */
MUST_USE bool policy_read(const char *path, struct policy *policy, struct problem *problem);
