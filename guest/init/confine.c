/* What the guest gives up before it says hello, for itself and every command. */
#include "guest/guest.h"
#include "seccomp/filter.h"
#include "seccomp/landlock.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/random.h>

uint64_t tag_cookie;

/*
 * Everything under our own root stays allowed. A directory passed in from the host does not. Before
 * version 2, Landlock forbids every rename between directories.
 */
static int confine_to_root(void)
{
	const char *root = "/";

	return landlock_abi() < 2 ? -EOPNOTSUPP
				  : landlock_restrict((strings){ &root, 1 }, (strings){ 0 });
}

const char *confine_self(struct arena *arena, bool landlock)
{
	int r;

	/* Commands share our uid. This keeps them out of our memory and descriptors. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    getrandom(&tag_cookie, sizeof tag_cookie, 0) != sizeof tag_cookie)
		return arena_format(arena, "prctl: %s", strerror(errno));
	if (access("/sys/fs/cgroup", W_OK) == 0)
		return "the engine left its control group writable";
	if (landlock && (r = confine_to_root()) < 0)
		return arena_format(arena, "Landlock: %s", strerror(-r));
	if ((r = filter_guest(tag_cookie)) < 0)
		return arena_format(arena, "seccomp: %s", strerror(-r));
	return NULL;
}
