/*
 * Makes and loads the keys. A new key cuts the log off from its past, so none is ever made in place
 * of a lost one unless root asks. The logger records it, and only then takes the request away.
 */
#include "common/directory.h"
#include "helpers/key_files.h"
#include "helpers/setup/setup.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

int setup_open_state(const struct setup *setup)
{
	int state = open(setup->host.state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (state < 0 || geteuid() != 0)
		errx(1, "cannot use %s; run this as root, with the broker's --state-dir",
		     setup->host.state_dir);
	return state;
}

void setup_write_request(const struct setup *setup, enum key key, const void *content, size_t size)
{
	OWNED_FD int state = setup_open_state(setup);

	mkdirat(state, KEY_REQUESTS_DIR, 0700);

	OWNED_FD int requests =
		openat(state, KEY_REQUESTS_DIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if ((errno = -directory_replace_file(requests, key_files[key].name, content, size, 0600,
					     true)))
		err(1, "cannot write in %s; check that disk", setup->host.state_dir);
}

void setup_request_key(const struct setup *setup)
{
	enum key key = 0;

	while (key < KEY_COUNT && !streq(key_files[key].name, setup->key_to_replace))
		key++;
	if (key == KEY_COUNT)
		errx(1, "--replace-key takes fingerprint, redaction, signing or id");
	setup_write_request(setup, key, "", 0);
	printf("The next start of gangwayd will replace %s, and record that.\n",
	       key_files[key].file);
}

/* What was there stays, under a name with the time in it. */
static void store(struct setup *setup, enum key key, const uint8_t *bytes)
{
	const struct key_file *kept = &key_files[key];

	renameat(setup->state, kept->file, setup->state,
		 arena_format(&setup->arena, "%s.until-%" PRId64, kept->file, clock_wall()));
	if ((errno = -directory_replace_file(setup->state, kept->file, bytes, kept->size, 0600,
					     true)))
		err(1, "cannot write %s/%s", setup->host.state_dir, kept->file);
}

/* `before` is NULL if it was lost. The ids let `trace` tell which records it can still search. */
static void describe_fingerprint_key(struct setup *setup, const uint8_t *before, const uint8_t *now,
				     size_t shared)
{
	struct arena *arena = &setup->arena;
	keyring keys = { 0 };

	keyring_add(arena, &keys, now);
	if (before)
		keyring_add(arena, &keys, before);
	setup->key_id = keys.v->id;
	setup->previous_key_id = before ? keys.v[keys.n - 1].id : "";
	setup->shared_keys = shared;
}

/*
 * Under a new redaction key, the broker would not recognise a live sandbox's credentials, and would
 * log them in clear. With its state file emptied, each is ended instead, on record.
 */
static void end_live_sandboxes(struct setup *setup)
{
	strings names;

	if ((errno = -directory_list(&setup->arena, setup->host.sandboxes, &names)))
		err(1, "cannot list the sandboxes in %s", setup->host.state_dir);
	EACH(name, names)
		if (!strchr(*name, '.') &&
		    (errno = -directory_replace_file(setup->host.sandboxes, *name, "", 0, 0600,
						     true)))
			err(1, "cannot write in %s", setup->host.state_dir);
}

/* A start that failed has replaced this key already, so the previous one is no longer known. */
static bool is_newer_than_its_request(const struct setup *setup, enum key key)
{
	struct stat file, request;

	return fstatat(setup->state, key_files[key].file, &file, 0) == 0 &&
	       fstatat(setup->key_requests, key_files[key].name, &request, AT_SYMLINK_NOFOLLOW) ==
		       0 &&
	       (file.st_mtim.tv_sec != request.st_mtim.tv_sec
			? file.st_mtim.tv_sec > request.st_mtim.tv_sec
			: file.st_mtim.tv_nsec > request.st_mtim.tv_nsec);
}

/* These three are made after every key, so a first start that was cut short can be finished. */
static bool is_first_start(struct setup *setup)
{
	return faccessat(setup->state, key_files[KEY_SIGNING].file, F_OK, 0) < 0 &&
	       faccessat(setup->state, SAVED_HEAD_NAME, F_OK, 0) < 0 &&
	       access(arena_format(&setup->arena, "%s/" PUBLIC_KEY_NAME, setup->host.log_dir),
		      F_OK) < 0;
}

void setup_keys(struct setup *setup)
{
	uint8_t bytes[KEY_COUNT][LARGEST_KEY] = { 0 };
	int results[KEY_COUNT];
	bool first_start = is_first_start(setup);

	/* All are checked before any is replaced, so that one damaged key costs no other. */
	for (enum key key = 0; key < KEY_COUNT; key++) {
		results[key] = key_file_read(setup->state, key, bytes[key]);
		if (results[key] < 0 && !(first_start && results[key] == -ENOENT) &&
		    !key_file_requested(setup->key_requests, key))
			errx(1,
			     "%s/%s is %s; restore it from a backup, or read \"KEYS\" in "
			     "gangwayd(8) and run 'gangwayd --replace-key %s'",
			     setup->host.state_dir, key_files[key].file,
			     results[key] == -ENOENT ? "missing" : "damaged", key_files[key].name);
	}
	if (sodium_init() < 0)
		errx(1, "libsodium cannot start; check its installation");
	if (key_file_requested(setup->key_requests, KEY_REDACTION))
		end_live_sandboxes(setup);

	const keyring shared = setup_shared_keys(setup);
	bool knows_before =
		results[KEY_FINGERPRINT] == 0 && !is_newer_than_its_request(setup, KEY_FINGERPRINT);
	uint8_t before[LARGEST_KEY];

	memcpy(before, bytes[KEY_FINGERPRINT], sizeof before);
	for (enum key key = 0; key < KEY_COUNT; key++) {
		if (results[key] == 0 && !key_file_requested(setup->key_requests, key))
			continue;
		if (key == KEY_FINGERPRINT && shared.n)
			memcpy(bytes[key], shared.v->bytes, LARGEST_KEY);
		else
			randombytes_buf(bytes[key], key_files[key].size);
		store(setup, key, bytes[key]);
	}
	describe_fingerprint_key(setup, knows_before ? before : NULL, bytes[KEY_FINGERPRINT],
				 shared.n);
	sodium_memzero(before, sizeof before);
	sodium_bin2hex(setup->host.id, sizeof setup->host.id, bytes[KEY_ID],
		       key_files[KEY_ID].size);
	memcpy(setup->keys.fingerprint, bytes[KEY_FINGERPRINT], sizeof setup->keys.fingerprint);
	memcpy(setup->keys.redaction, bytes[KEY_REDACTION], sizeof setup->keys.redaction);
	sodium_memzero(bytes, sizeof bytes);
}
