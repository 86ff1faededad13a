/*
 * One fingerprint key for several machines. Root carries the keys between them as lines of
 * hexadecimal, and the next start takes them in.
 */
#include "common/directory.h"
#include "helpers/key_files.h"
#include "helpers/setup/setup.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

void setup_export_keys(struct setup *setup)
{
	OWNED_FD int state = setup_open_state(setup);
	const char *path = setup->export_to;
	char hex[2 * LARGEST_KEY + 1];
	keyring keys;

	if ((errno = -keyring_read(&setup->arena, state, &keys)))
		err(1, "cannot read the fingerprint key in %s; start gangwayd once first",
		    setup->host.state_dir);

	int fd = streq(path, "-") ? STDOUT_FILENO
				  : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool ok = fd >= 0 && dprintf(fd, "# Gangway's fingerprint keys on %s. Keep them secret.\n",
				     setup->machine) > 0;

	EACH(key, keys)
		ok = ok && dprintf(fd, "%s # %s\n",
				   sodium_bin2hex(hex, sizeof hex, key->bytes, sizeof key->bytes),
				   key->id) > 0;
	if (!ok)
		err(1, "cannot write %s; name a file that is not there yet, or - for stdout", path);
}

static char *read_file(struct setup *setup, const char *path)
{
	OWNED_FD int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	char *text = fd < 0 ? NULL : arena_read(&setup->arena, fd, MIB, &size);
	struct stat st;

	if (!text || fstat(fd, &st) < 0)
		err(1, "cannot read %s; give what 'gangwayd --export-keys' wrote", path);
	if (strlen(text) != size)
		errx(1, "%s is not plain text; save it as UTF-8, or export the keys again", path);
	if (S_ISREG(st.st_mode) && (st.st_mode & (S_IRGRP | S_IROTH)))
		warnx("warning: others can read %s, and so test guesses against a log; delete it",
		      path);
	return text;
}

/* Files that were joined may have a mark at the start of any line. A bad line is never repeated. */
static keyring parse_keys(struct setup *setup, char *rest)
{
	keyring keys = { 0 };

	for (unsigned number = 1; rest; number++) {
		size_t length = strcspn(rest, "\r\n"), size = 0;
		char *line =
			rest + (text_after(rest, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
		uint8_t bytes[LARGEST_KEY];

		rest = rest[length] ? rest + length + (text_after(rest + length, "\r\n") ? 2 : 1)
				    : NULL;
		line[strcspn(line, "#\r\n\x1a")] = 0;
		if (!line[strspn(line, BLANKS)])
			continue;
		if (sodium_hex2bin(bytes, sizeof bytes, line, strlen(line), BLANKS, &size, NULL) <
			    0 ||
		    size != sizeof bytes)
			errx(1,
			     "%s, line %u: that is not a key of 64 hexadecimal digits; export the "
			     "keys again",
			     setup->share_from, number);
		keyring_add(&setup->arena, &keys, bytes);
	}
	if (!keys.n)
		errx(1, "%s holds no key; give what 'gangwayd --export-keys' wrote",
		     setup->share_from);
	return keys;
}

void setup_request_sharing(struct setup *setup)
{
	const keyring keys = parse_keys(setup, read_file(setup, setup->share_from));
	uint8_t *bytes = arena_alloc(&setup->arena, keys.n * LARGEST_KEY), *out = bytes;

	EACH(key, keys)
		out = mempcpy(out, key->bytes, sizeof key->bytes);
	setup_write_request(setup, KEY_FINGERPRINT, bytes, (size_t)(out - bytes));
	printf("The next start of gangwayd will fingerprint with the key %s, trace with all %zu "
	       "and its own, and record that.\n",
	       keys.v->id, keys.n);
}

keyring setup_shared_keys(struct setup *setup)
{
	OWNED_FD int fd = openat(setup->key_requests, key_files[KEY_FINGERPRINT].name,
				 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	keyring keys = { 0 };
	struct stat st;
	size_t size = 0;
	/* The directory is the broker's, which must not choose a key. */
	const char *bytes = fstat(fd, &st) == 0 && st.st_uid == 0
				    ? arena_read(&setup->arena, fd, MIB, &size)
				    : NULL;

	for (size_t at = 0; bytes && at + LARGEST_KEY <= size; at += LARGEST_KEY)
		keyring_add(&setup->arena, &keys, (const uint8_t *)bytes + at);
	EACH(key, keys)
		if ((errno = -directory_replace_file(setup->state,
						     arena_format(&setup->arena, "%s.shared-%s",
								  key_files[KEY_FINGERPRINT].file,
								  key->id),
						     key->bytes, sizeof key->bytes, 0600, true)))
			err(1, "cannot write in %s", setup->host.state_dir);
	return keys;
}
