/* The user's settings for `term`, `status` and `doctor`. The keys are those of the Hermes agent. */
#pragma once

#include "launcher/options/args.h"
#include "launcher/options/forward.h"
#include "model/problem.h"

enum setting_name {
	SETTING_BACKEND,
	SETTING_IMAGE,
	SETTING_CWD,
	SETTING_TIMEOUT,
	SETTING_LIFETIME,
	SETTING_FORWARD_ENV,
	SETTING_PASSTHROUGH,
	SETTING_ENV,
	SETTING_VOLUMES,
	SETTING_CREDENTIAL_FILES,
	SETTING_MOUNT_CWD,
	SETTING_CPU,
	SETTING_MEMORY,
	SETTING_DISK,
	SETTING_PERSISTENT,
	SETTING_NETWORK,
	SETTING_SANDBOX_DIR,
	SETTING_SHM_SIZE,
	SETTING_AS_CALLER,
	SETTING_SHARED_KEY,
	SETTING_COUNT
};

struct setting {
	const char *key;
	const char *origin; /* the key or variable that gave it, or NULL for the default */
	const char *text;
	uint64_t number; /* in a limit's own unit */
	bool on;
	strings list;
	pairs map;
};

struct config {
	const char *path, *directory;
	bool found, gateway;
	struct setting settings[SETTING_COUNT];
	strings warnings;
};

struct config_options {
	const char *path, *context;
};

#define CONFIG_HELP                                                                                \
	"  --config FILE                instead of ~/.config/gangway/config.yaml\n"                \
	"  --context gateway            let the gateway section override the terminal's\n"

bool config_option(struct args *args, struct config_options *options);
bool config_is_gateway(const struct config_options *options);
/* Ends the process if the file or a variable cannot be understood. */
struct config config_load(const char *path, bool gateway);
/* Gangway runs nothing on the host, so only `docker` passes. */
MUST_USE bool config_backend_usable(const struct config *config, struct problem *problem);
/* The names to forward, looked up beside the config by default. */
void config_forwarding(const struct config *config, struct forwarding *forwarding);
