#include "launcher/docker/keyring.h"

#include "common/wire.h"
#include "launcher/base/launcher.h"
#include "launcher/docker/extras.h"
#include <fcntl.h>

#include <linux/keyctl.h>
#include <sys/syscall.h>

#define LARGEST_KEY 32767

static const char *name_of(const char *id)
{
	return format("gangway:%.32s", id);
}

/* A key is read only through one of the process's own keyrings, and a service's lack the user's. */
static void possess_keyring(void)
{
	syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_PROCESS_KEYRING);
}

static long find(const char *id)
{
	possess_keyring();
	return syscall(SYS_keyctl, KEYCTL_SEARCH, KEY_SPEC_USER_KEYRING, "user", name_of(id), 0);
}

/* A sandbox has no keyring. Its server's files are in its memory, and go with it. */
static int open_in_sandbox(const char *id, int flags)
{
	return extras_open(format("%s.values", id), flags);
}

bool keyring_store(const char *id, pairs values, uint64_t time)
{
	const struct wire bytes = WIRE_ENCODE(memory, wire_pairs, &values);

	if (launcher_is_inside()) {
		OWNED_FD int file = open_in_sandbox(id, O_WRONLY | O_CREAT | O_TRUNC);

		return fd_write_all(file, bytes.data, bytes.at) == 0;
	}
	possess_keyring();

	const long key = syscall(SYS_add_key, "user", name_of(id), bytes.data, bytes.at,
				 KEY_SPEC_USER_KEYRING);

	return key >= 0 &&
	       syscall(SYS_keyctl, KEYCTL_SET_TIMEOUT, key, (time + SECOND - 1) / SECOND) == 0;
}

pairs keyring_load(const char *id)
{
	char *bytes = arena_alloc(memory, LARGEST_KEY);
	OWNED_FD int file = launcher_is_inside() ? open_in_sandbox(id, O_RDONLY) : -1;
	const long size = file >= 0
				  ? read(file, bytes, LARGEST_KEY)
				  : syscall(SYS_keyctl, KEYCTL_READ, find(id), bytes, LARGEST_KEY);
	struct wire wire = wire_reader(memory, bytes, size > 0 ? (size_t)size : 0);
	pairs values = { 0 };

	wire_pairs(&wire, &values);
	return wire_done(&wire) ? values : (pairs){ 0 };
}

void keyring_forget(const char *id)
{
	syscall(SYS_keyctl, KEYCTL_INVALIDATE, find(id));
}
