/* Root's files: the mounter reads each, and gangway-config parses it. */
#pragma once

#include "ipc/config.h"

/* `file` is the policy as it was written, which may be in UTF-16. */
MUST_USE bool config_load_policy(struct arena *arena, struct bytes *file, struct policy *policy,
				 struct problem *problem);
/* Sets `problem` if the policy's file could not be loaded again. */
void config_check_policy(struct problem *problem);
/*
 * From the path of each of the policy's secret files to its value, or to "" if it cannot be used.
 */
pairs config_load_secrets(struct arena *arena, const struct policy *policy);

/*
 * For the header X-Registry-Auth: "" if there is no login for this registry, and NULL on failure.
 */
const char *config_login(struct arena *arena, const char *registry, struct problem *problem);
/* `folders` is as in `struct engine_info`. */
MUST_USE bool config_devices(struct arena *arena, const char *folders, struct inventory *inventory,
			     struct problem *problem);
