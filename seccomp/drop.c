/* For the set-up and each helper, once. No call's success is taken on trust: all is read back. */
#include "seccomp/drop.h"

#include <cap-ng.h>
#include <err.h>
#include <grp.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NOBODY 65534

static bool ids_are(const struct privileges *kept)
{
	uid_t uids[3];
	gid_t gids[3], groups[2];

	if (getresuid(&uids[0], &uids[1], &uids[2]) < 0 ||
	    getresgid(&gids[0], &gids[1], &gids[2]) < 0)
		return false;
	for (int i = 0; i < 3; i++)
		if (uids[i] != kept->uid || gids[i] != kept->gid)
			return false;
	return getgroups(2, groups) == 1 && groups[0] == kept->extra_group;
}

static bool capabilities_are(uint64_t kept)
{
	if (capng_get_caps_process() < 0)
		return false;
	for (unsigned number = 0; number < 64; number++) {
		int bounding = prctl(PR_CAPBSET_READ, number, 0, 0, 0),
		    wanted = (int)(kept >> number & 1);

		if (bounding < 0) /* past the last that this kernel has */
			return number > CAP_SETFCAP;
		if (bounding != wanted ||
		    capng_have_capability(CAPNG_PERMITTED, number) != wanted ||
		    capng_have_capability(CAPNG_INHERITABLE, number))
			return false;
	}
	return true;
}

void drop_privileges(const struct privileges *kept)
{
	uid_t uid = kept->uid;
	gid_t gid = kept->gid;

	capng_clear(CAPNG_SELECT_BOTH);
	for (unsigned number = 0; number < 64; number++)
		if (kept->capabilities >> number & 1)
			capng_update(CAPNG_ADD,
				     CAPNG_EFFECTIVE | CAPNG_PERMITTED | CAPNG_BOUNDING_SET,
				     number);
	/* Emptying the inheritable set empties the ambient one. */
	if (capng_apply(CAPNG_SELECT_BOUNDS) < 0 || setgroups(1, &kept->extra_group) < 0 ||
	    setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
	    capng_apply(CAPNG_SELECT_CAPS) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    (uid != 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0))
		err(1, "cannot drop privileges; start gangwayd as root");
	if (!ids_are(kept) || !capabilities_are(kept->capabilities))
		errx(1, "privileges were not dropped as asked; refusing to run");
}

void drop_to_nobody(void)
{
	drop_privileges(&(struct privileges){ NOBODY, NOBODY, NOBODY, 0 });
}

void drop_to_root_with(uint64_t capabilities)
{
	for (unsigned number = 0; number < 64; number++)
		if (prctl(PR_CAPBSET_READ, number, 0, 0, 0) != 1)
			capabilities &= ~(UINT64_C(1) << number);
	drop_privileges(&(struct privileges){ .capabilities = capabilities });
}
