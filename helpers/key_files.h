/*
 * The files in the state directory that only root can read: gangway-setup makes them, the logger
 * reads the signing key, and the formatter the other two. The broker's id is no secret, but it is
 * kept, and can be lost, as they are.
 */
#pragma once

#include "common/arena.h"

enum key { KEY_ID, KEY_FINGERPRINT, KEY_REDACTION, KEY_SIGNING, KEY_COUNT };

#define LARGEST_KEY 32

struct key_file {
	const char *name; /* for --replace-key, and on record */
	const char *file;
	size_t size;
};

extern const struct key_file key_files[KEY_COUNT];

/*
 * Holds a file, named after it, for each key whose replacement is not on record yet. It is empty,
 * or has the fingerprint keys that root has shared, with the one to use first.
 */
#define KEY_REQUESTS_DIR "replace"
/* The log's last checkpoint, which outlives a deleted log. */
#define SAVED_HEAD_NAME "audit.head"
/* In the log directory. */
#define PUBLIC_KEY_NAME "audit.pub"

/* Returns 0, or -errno: EBADMSG if the file is of another size. */
MUST_USE int key_file_read(int state, enum key key, uint8_t *bytes);
/* Whether root has asked for it. `requests` is the broker's directory, so the owner is checked. */
bool key_file_requested(int requests, enum key key);

struct fingerprint_key {
	uint8_t bytes[LARGEST_KEY];
	char id[17]; /* by which a log names it */
};
typedef LIST(struct fingerprint_key) keyring;

/* Unless it is there already. */
void keyring_add(struct arena *arena, keyring *keys, const uint8_t *bytes);
/* The one in use, and then those that were replaced or shared. Returns 0 or -errno. */
MUST_USE int keyring_read(struct arena *arena, int state, keyring *keys);
