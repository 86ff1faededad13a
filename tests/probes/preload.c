/* Loaded into the broker and its helpers, to make them misbehave on demand. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static void run_a_program(int unused)
{
	(void)unused;
	execve("/nonexistent", (char *[]){ "x", NULL }, environ);
}

static void open_a_network_socket(int unused)
{
	(void)unused;
	socket(AF_INET, SOCK_STREAM, 0);
}

static pid_t (*next_fork)(void);

/* A page that the test shares with each process, from before that was confined. */
static volatile struct attempt {
	enum { NOTHING, READ, WRITE, CONNECT } action;
	int in_child, pid, outcome;
	char path[sizeof(((struct sockaddr_un *)0)->sun_path)];
} * attempt;

static void try_to_reach(int unused)
{
	struct sockaddr_un address = { AF_UNIX };
	const int before = errno, action = attempt ? (int)attempt->action : NOTHING;
	const bool in_child = action && attempt->in_child;

	(void)unused;
	if (!action || (in_child && fork() != 0))
		return;
	attempt->action = NOTHING;
	attempt->pid = getpid();
	memcpy(address.sun_path, (char *)attempt->path, sizeof address.sun_path);

	int fd = action == CONNECT
			 ? socket(AF_UNIX, SOCK_STREAM, 0)
			 : openat(AT_FDCWD, address.sun_path, action == READ ? O_RDONLY : O_WRONLY);
	bool reached = fd >= 0 && (action != CONNECT ||
				   connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
	int outcome = reached ? 0 : errno;

	close(fd);
	attempt->outcome = outcome;
	if (in_child)
		_exit(0);
	errno = before;
}

__attribute__((constructor)) static void install(void)
{
	next_fork = (pid_t(*)(void))dlsym(RTLD_NEXT, "fork");
	if (getenv("ATTEMPTS")) {
		int page = open(getenv("ATTEMPTS"), O_RDWR);

		attempt = mmap(NULL, sizeof *attempt, PROT_READ | PROT_WRITE, MAP_SHARED, page, 0);
		close(page);
		sigaction(SIGRTMIN + 1,
			  &(struct sigaction){ .sa_handler = try_to_reach, .sa_flags = SA_RESTART },
			  NULL);
	}
	signal(SIGUSR1, run_a_program);
	signal(SIGUSR2, open_a_network_socket);
}

static int switched_on(const char *variable)
{
	struct stat st;

	return getenv(variable) && stat(getenv(variable), &st) == 0;
}

struct passwd *getpwuid(uid_t uid)
{
	while (switched_on("HANG_ACCOUNTS_WHILE"))
		pause();
	return ((struct passwd * (*)(uid_t)) dlsym(RTLD_NEXT, "getpwuid"))(uid);
}

struct group *getgrgid(gid_t gid)
{
	bool fails = switched_on("FAIL_GROUPS_WHILE");

	if (getenv("SAY_GROUPS"))
		dprintf(STDERR_FILENO, "group %u\n", gid);
	errno = fails ? EIO : 0;
	return fails ? NULL : ((struct group * (*)(gid_t)) dlsym(RTLD_NEXT, "getgrgid"))(gid);
}

/* With one plain call, which every filter allows. */
static void say(const char *line)
{
	(void)!write(STDERR_FILENO, line, strlen(line));
}

/* Tells the test that we have come this far. */
static void note_stall(void)
{
	static bool has_said;

	if (!has_said)
		say("the test's disk has stalled\n");
	has_said = true;
}

static void stall_while(const char *variable)
{
	for (; switched_on(variable); poll(NULL, 0, 10))
		note_stall();
}

/* A rotation begins with a link. This counts the moments before and after each of its calls. */
static int rotation_step = -1;

static long step(long result)
{
	const char *wanted = getenv("STALL_AT_ROTATION_STEP");

	if (wanted && rotation_step >= 0 && ++rotation_step == strtol(wanted, NULL, 10)) {
		note_stall();
		for (;;)
			poll(NULL, 0, -1);
	}
	return result;
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags)
{
	rotation_step = 0;
	step(0);
	return (int)step(syscall(SYS_linkat, from_directory, from, to_directory, to, flags));
}

int fsync(int fd)
{
	step(0);
	return (int)step(syscall(SYS_fsync, fd));
}

int fdatasync(int fd)
{
	static bool failed_once;

	stall_while("STALL_SYNC_WHILE");
	errno = EIO;
	if (switched_on("FAIL_ONE_SYNC_WHEN") && !failed_once) {
		failed_once = true;
		return -1;
	}
	return switched_on("FAIL_SYNC_WHILE") ? -1 : (int)syscall(SYS_fdatasync, fd);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
	stall_while("STALL_DISKS_WHILE");

	const char *last = getenv("DIE_AFTER_RENAMING");
	const int result = (int)syscall(SYS_renameat, from_directory, from, to_directory, to);

	if (last && !fnmatch(last, to, 0))
		raise(SIGKILL);
	return result;
}

int unlinkat(int directory, const char *path, int flags)
{
	stall_while("STALL_DISKS_WHILE");
	return (int)syscall(SYS_unlinkat, directory, path, flags);
}

int open(const char *path, int flags, ...)
{
	if (strcmp(path, "allocations") == 0)
		stall_while("STALL_ALLOCATIONS_WHILE");
	return openat(AT_FDCWD, path, flags, 0600);
}

pid_t fork(void)
{
	if (getenv("SAY_FORKS"))
		say("fork\n");
	return next_fork();
}

int yaml_parser_initialize(void *parser);
int yaml_parser_initialize(void *parser)
{
	if (switched_on("CRASH_PARSER_WHILE"))
		__builtin_trap();
	try_to_reach(0);
	return ((int (*)(void *))dlsym(RTLD_NEXT, "yaml_parser_initialize"))(parser);
}
