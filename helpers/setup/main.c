/*
 * gangway-setup: all of the broker's start that takes root. gangwayd runs it in its own process,
 * and it ends by becoming gangwayd again, without root. It reads only what root wrote, and has gone
 * before anything from a user is read.
 */
#include "helpers/setup/setup.h"
#include "model/engine.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"
#include "seccomp/landlock.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

static void inspect_host(struct setup *setup)
{
	struct host *host = &setup->host;
	const struct passwd *account = getpwnam(setup->user);
	char self[PATH_MAX];
	struct stat engine;

	if (geteuid() != 0)
		errx(1, "start gangwayd as root; it drops to the account '%s' itself", setup->user);
	if (!account || account->pw_uid == 0 || account->pw_gid == 0)
		errx(1,
		     "'%s' is not an unprivileged account; make one with 'useradd --system "
		     "gangway', or use --user",
		     setup->user);
	if (!realpath(host->engine_socket, host->engine_socket_resolved) ||
	    stat(host->engine_socket, &engine) < 0 || !S_ISSOCK(engine.st_mode))
		errx(1, "there is no engine socket at %s; start Docker, or use --engine",
		     host->engine_socket);
	/*
	 * The broker cannot open these engines' sockets, so note now what they are, for its errors.
	 */
	if (strstr(host->engine_socket_resolved, "/podman"))
		snprintf(host->engine_misfit, sizeof host->engine_misfit, ENGINE_IS_PODMAN);
	else if (text_after(host->engine_socket_resolved, "/run/user/"))
		snprintf(host->engine_misfit, sizeof host->engine_misfit, ENGINE_IS_ROOTLESS);
	if (!realpath("/proc/self/exe", self))
		err(1, "cannot find gangwayd's own directory");
	setup->programs = arena_string(&setup->arena, dirname(self));
	host->uid = account->pw_uid;
	host->gid = account->pw_gid;
	host->engine_gid = engine.st_gid;
	host->landlock_abi = landlock_abi();
}

/* The helpers and the broker inherit all of this. */
static void shape_process(struct host *host)
{
	struct rlimit files;
	sigset_t brokers_own;

	getrlimit(RLIMIT_NOFILE, &files);
	host->open_files = files.rlim_cur = files.rlim_max;
	/* A core dump would put forwarded values in a file. */
	if (setrlimit(RLIMIT_NOFILE, &files) < 0 ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0)
		err(1, "cannot set limits");
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Only the broker acts on these. A helper ends when its socket does. */
	sigemptyset(&brokers_own);
	sigaddset(&brokers_own, SIGHUP);
	sigaddset(&brokers_own, SIGINT);
	sigaddset(&brokers_own, SIGTERM);
	sigprocmask(SIG_BLOCK, &brokers_own, NULL);
	if ((host->signals = signalfd(-1, &brokers_own, SFD_CLOEXEC)) < 0)
		err(1, "cannot catch signals");
}

static int write_handover(struct setup *setup)
{
	int handover = memfd_create("handover", 0);

	setup->host.size = sizeof setup->host;
	if (handover < 0 || fd_write_all(handover, &setup->host, sizeof setup->host) < 0 ||
	    fd_write_all(handover, &setup->keys, sizeof setup->keys) < 0 ||
	    filter_broker(handover) < 0 || lseek(handover, 0, SEEK_SET) < 0)
		errx(1, "cannot compile the system call filter");
	return handover;
}

static _Noreturn void become_broker(struct setup *setup, char **argv)
{
	const struct host *host = &setup->host;
	/* The broker makes no use of the last two, but their locks must last. */
	const int kept[] = { host->listener,  host->notices,   host->signals,	 host->sandboxes,
			     host->resources, host->rates,     host->mounter,	 host->storage,
			     host->networks,  host->accounts,  host->config,	 host->images,
			     host->logger,    host->formatter, host->proxy_link, setup->state,
			     setup->run };
	const char *path = arena_format(&setup->arena, "%s/gangwayd", setup->programs);
	/*
	 * Opened as root, since a developer's build may lie where the broker's account cannot go.
	 */
	int program = open(path, O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < ARRAY_LEN(kept); i++)
		fcntl(kept[i], F_SETFD, 0);
	setenv(HANDOVER_VARIABLE, arena_format(&setup->arena, "%d", write_handover(setup)), true);
	drop_privileges(&(struct privileges){ host->uid, host->gid, host->engine_gid, 0 });
	fexecve(program, argv, environ);
	err(1, "cannot run %s as '%s'; let every account run it", path, setup->user);
}

int main(int argc, char **argv)
{
	static struct setup setup;

	program_invocation_short_name = "gangwayd";
	fd_fill_standard();
	setup_read_options(&setup, argc, argv);
	if (setup.export_to)
		setup_export_keys(&setup);
	else if (setup.share_from)
		setup_request_sharing(&setup);
	else if (setup.key_to_replace)
		setup_request_key(&setup);
	if (setup.export_to || setup.share_from || setup.key_to_replace)
		return 0;
	inspect_host(&setup);
	shape_process(&setup.host);
	setup_directories(&setup);
	setup_keys(&setup);
	setup_helpers(&setup);
	setup_sockets(&setup.host);
	become_broker(&setup, argv);
}
