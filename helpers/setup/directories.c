/* The broker's directories. The engine is given paths in these, and the keys lie in one. */
#include "common/directory.h"
#include "common/trusted_path.h"
#include "helpers/key_files.h"
#include "helpers/own_directory.h"
#include "helpers/setup/setup.h"
#include "model/allocation.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Makes it and its parents, and makes its path canonical. */
static void make_canonical(struct arena *arena, char directory[PATH_MAX], bool root_only)
{
	const char *parent = dirname(arena_string(arena, directory));
	char path[PATH_MAX];

	if ((errno = -directory_make(parent, 0755)))
		err(1, "cannot make the directory %s", parent);

	bool trusted = path_check_trusted(parent, path) == 0;

	if (root_only && !trusted)
		errx(1, "someone other than root can change %s; choose another place for %s", path,
		     directory);
	mkdir(directory, 0700);
	if (!realpath(trusted ? directory : parent, path))
		err(1, "cannot make the directory %s", directory);
	/* Where others could have planted a symlink, it is not resolved, and so fails to open. */
	setup_set_path(directory, trusted ? path
					  : arena_format(arena, "%s/%s", path,
							 basename(arena_string(arena, directory))));
}

void setup_directories(struct setup *setup)
{
	struct host *host = &setup->host;
	const uid_t uid = host->uid;
	const gid_t gid = host->gid;

	make_canonical(&setup->arena, host->run_dir, true);
	make_canonical(&setup->arena, host->state_dir, true);
	/* The logger takes this one over. Ubuntu's /var/log is syslog's too. */
	make_canonical(&setup->arena, host->log_dir, false);

	/* Root's, so that the broker cannot replace the keys. */
	setup->state = own_directory(AT_FDCWD, host->state_dir, uid, 0, gid, 0750);
	own_directory_lock(setup->state, host->state_dir, 0);
	setup->host.sandboxes = own_directory(setup->state, SANDBOXES_DIR, uid, uid, gid, 0700);
	setup->host.resources = own_directory(setup->state, RESOURCES_DIR, uid, uid, gid, 0700);
	setup->host.rates = own_directory(setup->state, RATES_DIR, uid, uid, gid, 0700);
	close(own_directory(setup->state, STORAGE_DIR, uid, 0, 0, 0700));
	close(own_directory(setup->state, IMAGES_DIR, uid, uid, gid, 0700));
	setup->key_requests = own_directory(setup->state, KEY_REQUESTS_DIR, uid, uid, gid, 0700);

	setup->run = own_directory(AT_FDCWD, host->run_dir, uid, uid, gid, 0755);
	own_directory_lock(setup->run, host->run_dir, 0);
	close(own_directory(setup->run, GUESTS_DIR, uid, uid, gid, 0700));
	close(own_directory(setup->run, ALLOCATIONS_DIR, uid, uid, gid, 0700));
	close(own_directory(setup->run, PROXY_DIR, uid, uid, gid, 0700));
	close(own_directory(setup->run, MINTER_DIR, uid, uid, gid, 0700));
	close(own_directory(setup->run, HUBS_DIR, uid, 0, gid, 0750));
	close(own_directory(setup->run, STAGING_DIR, uid, 0, 0, 0700));
	if (fchdir(setup->run) < 0)
		err(1, "%s", host->run_dir);
}
