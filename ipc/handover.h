/*
 * What gangway-setup, which does all that takes root, leaves for the broker. It is a file in memory
 * that holds a `struct host`, a `struct broker_keys`, and the compiled system call filter. Both
 * programs are of one build, so the structures travel as they are.
 */
#pragma once

#include "common/util.h"

#include <limits.h>

/* Holds the number of that file's descriptor. */
#define HANDOVER_VARIABLE "GANGWAYD_HANDOVER"

/*
 * Relative to the run directory, which is the broker's working directory: socket paths are short.
 */
#define BROKER_SOCKET "broker.sock"
#define GUESTS_DIR "guests"
#define HUBS_DIR "hubs"	  /* gangway-networks' */
#define PROXY_DIR "proxy" /* closed to all but the broker and root */
#define PROXY_SOCKET PROXY_DIR "/proxy.sock"
#define MINTER_DIR "minter" /* the same */
#define MINTER_SOCKET MINTER_DIR "/minter.sock"

/* In the state directory. */
#define SANDBOXES_DIR "sandboxes"
#define RESOURCES_DIR "resources"
#define RATES_DIR "rates"
#define API_DIR "api"	      /* root's, with a copy of GUEST_API_PROGRAM */
#define STORAGE_DIR "storage" /* root's alone */

struct host {
	size_t size; /* of this structure, in case an upgrade came between the two programs */

	char policy_path[PATH_MAX], registry_auth_path[PATH_MAX], engine_socket[PATH_MAX];
	char run_dir[PATH_MAX], state_dir[PATH_MAX], log_dir[PATH_MAX];
	char engine_socket_resolved[PATH_MAX];
	char engine_misfit[64]; /* what the engine is, if its socket's place says that it cannot
				   work */
	char guest_program[PATH_MAX]; /* the path that the engine binds into each sandbox */
	char api_directory[PATH_MAX]; /* and this one into each parent; empty if there is none */
	char id[17];		      /* tells our containers from another broker's */

	uint32_t uid, gid; /* the broker's own account */
	uint32_t engine_gid, landlock_abi;
	uint64_t open_files, roll_call_interval;

	int listener, notices; /* the second is systemd's, or -1 */
	bool listener_inherited;
	int signals;   /* SIGHUP, SIGINT and SIGTERM, which are blocked, come here */
	int sandboxes; /* the directory of the state files */
	int resources; /* of the resources' files */
	int rates;     /* and of users' requests under a rate */
	int mounter, storage, networks, accounts, config, images, logger, formatter,
		proxy_link; /* a socket to each */
};

/* The signing key is not among them: only the logger has that. */
struct broker_keys {
	uint8_t fingerprint[32], redaction[16];
};
