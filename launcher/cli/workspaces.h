/* The place of the caller's workspaces and drafts, and the sandboxes that may be using them. */
#pragma once

#include "launcher/client/client.h"

struct workspaces {
	const char *root;
	sandbox_infos live;
};

struct workspaces workspaces_look(const char *profile_name);
/* The names of those that have mounted something in this directory. */
strings workspaces_users(const struct workspaces *found, const char *directory);
