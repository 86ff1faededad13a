/* Loaded into the broker and its helpers, to make them misbehave on demand. */
#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

__attribute__((constructor)) static void install(void)
{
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

	errno = fails ? EIO : 0;
	return fails ? NULL : ((struct group * (*)(gid_t)) dlsym(RTLD_NEXT, "getgrgid"))(gid);
}

int fdatasync(int fd)
{
	while (switched_on("STALL_SYNC_WHILE"))
		poll(NULL, 0, 10);
	errno = EIO;
	return switched_on("FAIL_SYNC_WHILE") ? -1 : (int)syscall(SYS_fdatasync, fd);
}
