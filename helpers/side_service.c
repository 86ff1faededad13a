/* As root, but for the last. The options are root's own. */
#include "helpers/side_service.h"

#include "common/directory.h"
#include "common/notices.h"
#include "common/socket.h"
#include "common/text.h"
#include "common/trusted_path.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/file.h>

#define OURSELVES program_invocation_short_name

struct privileges side_service_account(const char *name)
{
	const struct passwd *account = getpwnam(name);

	if (geteuid() != 0)
		errx(1, "start %s as root; it drops to the account '%s' itself", OURSELVES, name);
	if (!account || account->pw_uid == 0 || account->pw_gid == 0)
		errx(1,
		     "'%s' is not an unprivileged account; make one with 'useradd --system %s', or "
		     "use "
		     "--user",
		     name, OURSELVES);
	return (struct privileges){ account->pw_uid, account->pw_gid, account->pw_gid };
}

/* The broker takes both directories over at its own start, whether that is before or after ours. */
int side_service_listen(const char *run_dir, const char *socket, uid_t own_uid)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *inner = dirname(arena_string(&arena, socket));
	char path[PATH_MAX], culprit[PATH_MAX];
	struct stat st;

	if ((errno = -directory_make(run_dir, 0755)) || !realpath(run_dir, path) || chdir(path) < 0)
		err(1, "cannot make the directory %s", run_dir);
	if (path_check_trusted(dirname(arena_string(&arena, path)), culprit) < 0)
		errx(1, "someone other than root can change %s; give the broker's --run-dir",
		     culprit);
	mkdir(inner, 0700);

	/* It stays open, for its lock. */
	int directory = open(inner, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (directory < 0 || fstat(directory, &st) < 0)
		err(1, "cannot make the directory %s/%s", path, inner);
	if (st.st_uid == own_uid || (st.st_mode & (S_IRWXG | S_IRWXO)))
		errx(1,
		     "%s/%s must be the broker's alone; give the %s an account of its own, or "
		     "remove "
		     "that directory",
		     path, inner, inner);
	if (flock(directory, LOCK_EX | LOCK_NB) < 0)
		errx(1, "another %s uses %s; stop that one", OURSELVES, path);

	int listener = socket_listen(socket);

	if (listener < 0 || chdir("/") < 0)
		errx(1, "cannot listen in %s: %s", path, strerror(-listener));
	return listener;
}

void side_service_say_ready(const char *run_dir, const char *socket, int notices)
{
	text_say("listening on %s/%s", run_dir, socket);
	if (notices >= 0)
		fd_write_all(notices, NOTICE_READY, strlen(NOTICE_READY));
	fd_drop(&notices);
}
