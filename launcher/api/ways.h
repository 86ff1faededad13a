/* The ways to the API that gangway-docker offers. */
#pragma once

#include "launcher/options/args.h"

/* For `gangway-docker compose`, whose server is its own, with the shell's profile and job. */
subcommand ways_compose;
/* For `docker system dial-stdio`, which a client with DOCKER_HOST=ssh:// runs here. */
subcommand ways_dial;
