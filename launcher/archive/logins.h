/* The user's logins to registries, where Docker's own program keeps them. */
#pragma once

#include "common/json.h"

#define DOCKER_HUB "docker.io"

/* Its texts are empty if there is none. */
struct login {
	const char *user, *password;
	const char *path; /* of the file that it came from */
};

/* The host and port of a server as people write it; for "", Docker Hub. */
const char *logins_registry_of(const char *server);
/* One of config.json's `auths`, or the same from an API's client. */
struct login logins_read(json *entry, const char *path);

/* These end the process on failure. */

struct login logins_find(const char *registry);
/* For NULL, it removes the one that is there. */
void logins_keep(const char *registry, const struct login *login);
