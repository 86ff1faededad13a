/* Starts a command in a session of its own, without copying our address space. */
#include "guest/guest.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct child {
	const struct spawn *spawn;
	const char *program;
	enum spawn_failure failure;
	int error;
};

const char *spawn_find_program(struct arena *arena, strings env, const char *name)
{
	const char *path = environment_get(env, "PATH");
	char *rest = arena_string(arena, path ? path : "/usr/local/bin:/usr/bin:/bin");

	if (strchr(name, '/'))
		return name;
	for (const char *directory; (directory = strsep(&rest, ":"));) {
		const char *candidate = arena_format(arena, "%s/%s", directory, name);
		struct stat st;

		if (*directory == '/' && stat(candidate, &st) == 0 && S_ISREG(st.st_mode) &&
		    access(candidate, X_OK) == 0)
			return candidate;
	}
	return NULL;
}

/* Descriptors in flight count against a uid, and every `root` sandbox has the same one. */
static int leave_room_for_guests(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return -1;
	files.rlim_cur = files.rlim_max -= files.rlim_max / 8;
	return setrlimit(RLIMIT_NOFILE, &files);
}

/* None can be raised. */
static int apply_ulimits(void)
{
	EACH(ulimit, base.ulimits) {
		struct rlimit limit;

		if (getrlimit(ulimit->resource, &limit) < 0)
			return -1;
		if (ulimit->hard < limit.rlim_max)
			limit.rlim_max = ulimit->hard;
		limit.rlim_cur = ulimit->soft < limit.rlim_max ? ulimit->soft : limit.rlim_max;
		if (setrlimit(ulimit->resource, &limit) < 0)
			return -1;
	}
	return 0;
}

/* Bare calls, since the C library's would act for the guest, whose memory this process shares. */
static bool become(const struct account *account)
{
	if (!account || (account->uid == getuid() && account->gid == getgid()))
		return true;
	return syscall(SYS_setgroups, account->groups.n, account->groups.v) == 0 &&
	       syscall(SYS_setresgid, account->gid, account->gid, account->gid) == 0 &&
	       syscall(SYS_setresuid, account->uid, account->uid, account->uid) == 0;
}

static enum spawn_failure become_command(const struct spawn *spawn, const char *program)
{
	sigset_t none;

	if (tag_self(spawn->tag) < 0 || setsid() < 0 || leave_room_for_guests() < 0)
		return SPAWN_FORK;
	for (int fd = 0; fd < 3; fd++)
		if (spawn->stdio[fd] >= 0 && dup2(spawn->stdio[fd], fd) < 0)
			return SPAWN_FORK;
	EACH(passed, spawn->extra)
		if (dup2(passed->from, passed->to) < 0)
			return SPAWN_FORK;
	if (spawn->tty && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
		return SPAWN_FORK;
	if (!spawn->is_helper && apply_ulimits() < 0)
		return SPAWN_FORK;

	bool became = become(spawn->account);

	/* A change of ids resets this, for the memory and so for the guest. */
	if (spawn->account)
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	if (!became)
		return SPAWN_USER;
	if (spawn->has_umask)
		umask(spawn->umask);
	if (chdir(spawn->workdir) < 0)
		return SPAWN_WORKDIR;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	errno = ENOENT;
	if (program)
		execve(program, (char *const *)spawn->argv.v, (char *const *)spawn->env.v);
	return SPAWN_EXEC;
}

static int child_main(void *argument)
{
	struct child *child = argument;

	child->failure = become_command(child->spawn, child->program);
	child->error = errno;
	_exit(STATUS_NOT_FOUND);
}

pid_t spawn_command(struct arena *arena, struct spawn *spawn, struct exit_report *report)
{
	static char stack[16 * KIB] __attribute__((aligned(16)));
	const char *name = spawn->argv.n ? spawn->argv.v[0] : "";
	struct child child = { .spawn = spawn,
			       .program = spawn_find_program(arena, spawn->env, name) };

	if (spawn->unknown_user) {
		*report = (struct exit_report){ STATUS_CANNOT_RUN, SPAWN_USER, ENOENT,
						.subject = spawn->unknown_user };
		return -1;
	}
	/* Each list gets a NULL just past its end. */
	strings_add(arena, &spawn->argv, NULL);
	strings_add(arena, &spawn->env, NULL);
	spawn->argv.n--;
	spawn->env.n--;

	limits_expendable(true);
	pid_t pid =
		clone(child_main, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &child);

	if (pid < 0)
		child = (struct child){ .failure = SPAWN_FORK, .error = errno };
	limits_expendable(false);
	if (child.failure == SPAWN_OK)
		return pid;
	if (pid > 0)
		waitpid(pid, NULL, 0);
	report->failure = child.failure;
	report->error = (uint32_t)child.error;
	report->subject = child.failure == SPAWN_WORKDIR ? spawn->workdir : name;
	report->status = child.failure == SPAWN_EXEC && child.error == ENOENT ? STATUS_NOT_FOUND
									      : STATUS_CANNOT_RUN;
	return -1;
}
