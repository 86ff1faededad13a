/* gangway-setup's parts. Each runs as root, and exits on failure. */
#pragma once

#include "common/arena.h"
#include "helpers/key_files.h"
#include "ipc/handover.h"

/* In the run directory: the mounter's. */
#define STAGING_DIR "mounts"
/* In the state directory: the catalogue of gangway-images. */
#define IMAGES_DIR "images"

struct setup {
	struct arena arena;
	struct host host; /* as it will be handed over */
	struct broker_keys keys;
	const char *user, *machine;
	const char *key_to_replace, *export_to,
		*share_from; /* each is NULL unless it was asked for */
	const char *key_id;  /* of the fingerprint key */
	/* For the record, if that key has just changed. The id is empty if the old key was lost. */
	const char *previous_key_id;
	size_t shared_keys;
	uint64_t log_max_size;
	int state, run, key_requests; /* directories */
	const char *programs;	      /* the directory of gangwayd and its helpers */
};

/* options.c */
void setup_read_options(struct setup *setup, int argc, char **argv);
/* Into one of the paths in `host`. */
void setup_set_path(char field[PATH_MAX], const char *path);

/* directories.c: also makes the paths canonical, and enters the run directory. */
void setup_directories(struct setup *setup);

/* keys.c */
int setup_open_state(const struct setup *setup);
void setup_write_request(const struct setup *setup, enum key key, const void *content, size_t size);
void setup_request_key(const struct setup *setup);
void setup_keys(struct setup *setup);

/* sharing.c */
void setup_export_keys(struct setup *setup);
void setup_request_sharing(struct setup *setup);
/* At a start: those that root has shared since the last, which are now stored too. */
keyring setup_shared_keys(struct setup *setup);

/* processes.c */
void setup_helpers(struct setup *setup);

/* sockets.c: the listener, taken from systemd or made, and the way to systemd's notices. */
void setup_sockets(struct host *host);
