/* The C library has no wrappers for these calls. The process must have no_new_privs set. */
#include "seccomp/landlock.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

uint32_t landlock_abi(void)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	return abi < 0 ? 0 : (uint32_t)abi;
}

static int allow(int rules, strings paths, uint64_t rights)
{
	EACH(path, paths) {
		OWNED_FD int fd = open(*path, O_PATH | O_CLOEXEC);
		struct stat st;

		if (fd < 0 || fstat(fd, &st) < 0)
			continue;

		const struct landlock_path_beneath_attr beneath = {
			S_ISDIR(st.st_mode) ? rights : LANDLOCK_ACCESS_FS_READ_FILE, fd
		};

		if (syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) <
		    0)
			return -errno;
	}
	return 0;
}

int landlock_restrict(strings writable, strings readable)
{
	/* The rights to files are the low bits, and each of these versions has added one. */
	const uint32_t abi = landlock_abi();
	const uint64_t all = (UINT64_C(1) << (13 + (abi >= 2) + (abi >= 3) + (abi >= 5))) - 1;
	OWNED_FD int rules = (int)syscall(SYS_landlock_create_ruleset, &all, sizeof all, 0);
	int r = rules < 0 ? -errno : allow(rules, writable, all);

	if (r == 0)
		r = allow(rules, readable,
			  LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR);
	if (r == 0 && syscall(SYS_landlock_restrict_self, rules, 0) < 0)
		r = -errno;
	return r;
}

void landlock_keep_only(strings writable, strings readable)
{
#ifdef GANGWAY_INSTRUMENTED
	/* The sanitizers read /proc, and coverage writes beside the objects. */
	writable = (strings){ (const char *[]){ "/" }, 1 };
#endif
	if (landlock_abi() && (errno = -landlock_restrict(writable, readable)))
		err(1, "cannot confine this process with Landlock; check the service's "
		       "SystemCallFilter");
}
