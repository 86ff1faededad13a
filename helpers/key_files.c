/* For gangway-setup and the helpers, while they are root. The sizes are a stored format. */
#include "helpers/key_files.h"

#include "audit/redact/fingerprint.h"
#include "common/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>

const struct key_file key_files[KEY_COUNT] = {
	[KEY_ID] = { "id", "broker.id", 8 },
	[KEY_FINGERPRINT] = { "fingerprint", "fingerprint.key", crypto_auth_hmacsha256_KEYBYTES },
	[KEY_REDACTION] = { "redaction", "redaction.key", crypto_shorthash_KEYBYTES },
	[KEY_SIGNING] = { "signing", "signing.key", crypto_sign_SEEDBYTES },
};

static int read_exactly(int state, const char *name, uint8_t *bytes, size_t size)
{
	OWNED_FD int fd = openat(state, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	char extra;

	if (fd < 0)
		return -errno;
	return read(fd, bytes, size) == (ssize_t)size && read(fd, &extra, 1) == 0 ? 0 : -EBADMSG;
}

int key_file_read(int state, enum key key, uint8_t *bytes)
{
	return read_exactly(state, key_files[key].file, bytes, key_files[key].size);
}

bool key_file_requested(int requests, enum key key)
{
	struct stat st;

	return fstatat(requests, key_files[key].name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       st.st_uid == 0;
}

/* No value has a NUL in it, so the id is no value's fingerprint. */
void keyring_add(struct arena *arena, keyring *keys, const uint8_t *bytes)
{
	EACH(key, *keys)
		if (memcmp(key->bytes, bytes, sizeof key->bytes) == 0)
			return;

	struct fingerprint_key *key = PUSH(arena, *keys);

	memcpy(key->bytes, bytes, sizeof key->bytes);
	memcpy(key->id,
	       fingerprint_of(arena, bytes, "id", sizeof "id") + strlen(FINGERPRINT_PREFIX),
	       sizeof key->id - 1);
}

int keyring_read(struct arena *arena, int state, keyring *keys)
{
	uint8_t bytes[LARGEST_KEY];
	strings names;
	int r = key_file_read(state, KEY_FINGERPRINT, bytes);

	*keys = (keyring){ 0 };
	if (r < 0 || (r = directory_list(arena, state, &names)) < 0)
		return r;
	keyring_add(arena, keys, bytes);
	/* One that was replaced because it was damaged is passed over. */
	EACH(name, names)
		if (text_after(*name, key_files[KEY_FINGERPRINT].file) &&
		    read_exactly(state, *name, bytes, sizeof bytes) == 0)
			keyring_add(arena, keys, bytes);
	return 0;
}
