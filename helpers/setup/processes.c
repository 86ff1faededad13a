/* Starts the helpers, which become the broker's children. Each gives up its own privileges. */
#include "common/directory.h"
#include "common/socket.h"
#include "common/trusted_path.h"
#include "helpers/own_directory.h"
#include "helpers/serve.h"
#include "helpers/setup/setup.h"
#include "model/command.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>

#define LARGEST_GUEST (64 * MIB)

static void open_pair(int pair[2])
{
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		err(1, "cannot start the helpers");
}

/* In the child. By way of higher numbers, since one of them may have the place of another. */
static bool pass_on(struct fds more)
{
	int above = SECOND_SOCKET + (int)more.n;

	for (size_t i = 0; i < more.n; i++)
		more.v[i] = fcntl(more.v[i], F_DUPFD, above);
	for (size_t i = 0; i < more.n; i++)
		if (dup2(more.v[i], SECOND_SOCKET + (int)i) < 0)
			return false;
	closefrom(above);
	return true;
}

/* `argv[0]` is its name. It gets its socket as stdin, then `more`, and no others. */
static int start(struct setup *setup, struct fds more, char **argv)
{
	int pair[2];

	argv[0] = arena_format(&setup->arena, "%s/%s", setup->programs, argv[0]);
	if (access(argv[0], X_OK) < 0)
		err(1, "cannot start %s, which belongs beside gangwayd", argv[0]);
	open_pair(pair);

	pid_t pid = fork();

	if (pid == 0 && dup2(pair[1], STDIN_FILENO) == STDIN_FILENO && pass_on(more))
		execv(argv[0], argv);
	if (pid <= 0)
		err(1, "cannot start %s", argv[0]);
	close(pair[1]);
	return pair[0];
}

/* The engine must not resolve a path that a user can write to, such as a developer's build. */
static const char *secure_guest_program(struct setup *setup)
{
	const char *path = arena_format(&setup->arena, "%s/gangway-init", setup->programs);
	OWNED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	char culprit[PATH_MAX];
	size_t size;

	if (fd >= 0 && path_check_trusted(path, culprit) == 0)
		return path;

	const char *program = fd < 0 ? NULL : arena_read(&setup->arena, fd, LARGEST_GUEST, &size);

	if (!program || (errno = -directory_replace_file(setup->state, "gangway-init", program,
							 size, 0755, false)))
		err(1, "cannot use %s, which belongs beside gangwayd", path);
	return arena_format(&setup->arena, "%s/gangway-init", setup->host.state_dir);
}

static struct bytes read_program(struct arena *arena, int directory, const char *path)
{
	OWNED_FD int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	const char *data = fd < 0 ? NULL : arena_read(arena, fd, LARGEST_GUEST, &size);

	return (struct bytes){ data, data ? (uint32_t)size : 0 };
}

/*
 * Parents get a directory, so that the server in one sees the next release's program, and goes on
 * as that. Without it only --docker fails, so the broker still starts.
 */
static const char *provide_api_program(struct setup *setup)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct bytes fresh = read_program(
		&arena, AT_FDCWD, arena_format(&arena, "%s/" GUEST_API_PROGRAM, setup->programs));
	OWNED_FD int directory =
		fresh.data ? own_directory(setup->state, API_DIR, setup->host.uid, 0, 0, 0755) : -1;
	const struct bytes present =
		fresh.data ? read_program(&arena, directory, GUEST_API_PROGRAM) : fresh;

	if (fresh.data && ((present.size == fresh.size && present.data &&
			    memcmp(present.data, fresh.data, fresh.size) == 0) ||
			   !(errno = -directory_replace_file(directory, GUEST_API_PROGRAM,
							     fresh.data, fresh.size, 0755, false))))
		return arena_format(&setup->arena, "%s/" API_DIR, setup->host.state_dir);
	warn("--docker is refused, for want of a copy of %s/" GUEST_API_PROGRAM, setup->programs);
	return "";
}

void setup_helpers(struct setup *setup)
{
	struct host *host = &setup->host;
	struct arena *arena = &setup->arena;
	char *uid = arena_format(arena, "%u", host->uid),
	     *gid = arena_format(arena, "%u", host->gid);
	const struct fds none = { 0 };
	int to_mounter[2], to_formatter[2];

	open_pair(to_mounter);
	open_pair(to_formatter);
	setup_set_path(host->guest_program, secure_guest_program(setup));
	setup_set_path(host->api_directory, provide_api_program(setup));
	host->accounts = start(setup, none, (char *[]){ "gangway-accounts", NULL });
	host->config = start(setup, none, (char *[]){ "gangway-config", NULL });
	host->proxy_link = start(setup, none, (char *[]){ "gangway-proxy-link", NULL });
	host->images = start(setup, none,
			     (char *[]){ "gangway-images",
					 arena_format(arena, "%s/" IMAGES_DIR, host->state_dir),
					 uid, gid, NULL });
	host->networks =
		start(setup, none,
		      (char *[]){ "gangway-networks",
				  arena_format(arena, "%s/" HUBS_DIR, host->run_dir), NULL });
	host->storage =
		start(setup, none,
		      (char *[]){ "gangway-storage",
				  arena_format(arena, "%s/" STORAGE_DIR, host->state_dir), NULL });
	host->mounter = start(setup, (struct fds){ { to_mounter[0] }, 1 },
			      (char *[]){ "gangway-mounter",
					  arena_format(arena, "%s/" STAGING_DIR, host->run_dir),
					  host->policy_path, host->registry_auth_path,
					  host->state_dir, host->log_dir, uid, gid, NULL });
	host->logger = start(setup, (struct fds){ { to_mounter[1], to_formatter[1] }, 2 },
			     (char *[]){ "gangway-logger", host->log_dir, host->state_dir,
					 arena_format(arena, "%" PRIu64, setup->log_max_size), uid,
					 gid, (char *)setup->machine, (char *)setup->key_id,
					 (char *)setup->previous_key_id,
					 arena_format(arena, "%zu", setup->shared_keys), NULL });
	host->formatter = to_formatter[0];
	fds_close(&(struct fds){ { to_mounter[0], to_mounter[1], to_formatter[1] }, 3 });
}
