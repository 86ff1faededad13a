/*
 * The broker's start, for main. All that it ever does as root is to run the program beside it. What
 * that hands back is trusted; a user who fakes it gets a broker with only that user's own rights.
 */
#include "broker/host/host.h"

#include "broker/host/keys.h"
#include "common/json.h"
#include "common/notices.h"
#include "common/prompt.h"
#include "seccomp/compiled.h"
#include "seccomp/landlock.h"

#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

struct host host;

static _Noreturn void run_setup(char **argv)
{
	char self[PATH_MAX], setup[PATH_MAX];

	if (!realpath("/proc/self/exe", self))
		err(1, "cannot find gangwayd's own directory");
	snprintf(setup, sizeof setup, "%s/gangway-setup", dirname(self));
	execv(setup, argv);
	err(1, "cannot start %s, which belongs beside gangwayd", setup);
}

/* Our account also owns the log and the catalogue of images. This puts those out of our reach. */
static void keep_only_own_files(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *writable[] = { host.run_dir,
				   arena_format(&arena, "%s/" SANDBOXES_DIR, host.state_dir),
				   arena_format(&arena, "%s/" RESOURCES_DIR, host.state_dir),
				   arena_format(&arena, "%s/" RATES_DIR, host.state_dir) };
	/* For this boot's ID, and whether SELinux enforces. */
	const char *readable[] = { "/proc/sys/kernel/random", "/sys/fs/selinux" };

	landlock_keep_only((strings){ writable, ARRAY_LEN(writable) },
			   (strings){ readable, ARRAY_LEN(readable) });
}

void host_take_over(char **argv)
{
	const char *number = getenv(HANDOVER_VARIABLE);

	if (!number || geteuid() == 0)
		run_setup(argv);

	OWNED_FD int handover = (int)strtol(number, NULL, 10);

	/* A new program is dumpable again, and some kernels name it after a descriptor. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NAME, "gangwayd", 0, 0, 0) < 0 ||
	    read(handover, &host, sizeof host) != sizeof host || host.size != sizeof host ||
	    !keys_read(handover))
		errx(1, "gangway-setup is of another build; finish the upgrade, and start again");
	prompt_enable();
	json_prepare();
	keep_only_own_files();
	if (compiled_filter_load(handover) < 0)
		errx(1, "cannot load the system call filter");
}

void host_ready(void)
{
	if (host.notices >= 0)
		fd_write_all(host.notices, NOTICE_READY, strlen(NOTICE_READY));
}
