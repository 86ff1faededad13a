/* Each call is tried with and without the filter, so a refusal is shown to come from it. */
#include "tests/unit/unit.h"

#include "seccomp/compiled.h"
#include "seccomp/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define KILLED (-SIGSYS)

static int guest(void)
{
	return filter_guest(1234);
}

static int broker(void)
{
	int compiled = memfd_create("filter", 0);

	if (filter_broker(compiled) < 0 || lseek(compiled, 0, SEEK_SET) < 0)
		return -1;
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return compiled_filter_load(compiled);
}

static const struct row {
	const char *name;
	int (*filter)(void);
	int outcome;
	long call, arguments[4];
} rows[] = {
	{ "io_uring", guest, ENOSYS, SYS_io_uring_setup },
	{ "userfaultfd", guest, EPERM, SYS_userfaultfd, { 1 } },
	{ "keyctl", guest, ENOSYS, SYS_keyctl, { 999 } },
	{ "bpf", guest, EPERM, SYS_bpf, { 999 } },
	{ "perf", guest, EPERM, SYS_perf_event_open },
	{ "TIOCSTI", guest, EPERM, SYS_ioctl, { -1, TIOCSTI } },
	{ "TIOCSTI, high bits", guest, EPERM, SYS_ioctl, { -1, TIOCSTI | 1L << 32 } },
	{ "vsock", guest, EAFNOSUPPORT, SYS_socket, { AF_VSOCK, 99 } },
	{ "alg", guest, EAFNOSUPPORT, SYS_socket, { AF_ALG, 99 } },
	{ "packet", guest, EAFNOSUPPORT, SYS_socket, { AF_PACKET, 99 } },
	{ "user namespace", guest, EPERM, SYS_unshare, { CLONE_NEWUSER } },
	{ "tag", guest, EPERM, SYS_prlimit64, { 0, RLIMIT_LOCKS, 1 } },
	{ "broker execve", broker, KILLED, SYS_execve },
	{ "broker fork", broker, KILLED, SYS_clone, { CLONE_SIGHAND } },
	{ "broker inet", broker, KILLED, SYS_socket, { AF_INET, SOCK_STREAM } },
	{ "broker kill", broker, KILLED, SYS_kill },
	{ "mounter execve", filter_mounter, KILLED, SYS_execve },
	{ "mounter socket", filter_mounter, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "logger execve", filter_logger, KILLED, SYS_execve },
	{ "logger socket", filter_logger, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "config execve", filter_config, KILLED, SYS_execve },
	{ "config socket", filter_config, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "formatter execve", filter_formatter, KILLED, SYS_execve },
	{ "formatter socket", filter_formatter, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "proxy link execve", filter_proxy_link, KILLED, SYS_execve },
	{ "proxy link socket", filter_proxy_link, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "images execve", filter_images, KILLED, SYS_execve },
	{ "images socket", filter_images, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "worker execve", filter_worker, KILLED, SYS_execve },
	{ "worker socket", filter_worker, KILLED, SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "worker connect", filter_worker, KILLED, SYS_connect, { -1 } },
	{ "worker sendto that connects",
	  filter_worker,
	  KILLED,
	  SYS_sendto,
	  { -1, 0, 0, MSG_FASTOPEN } },
	{ "worker sendmsg that connects",
	  filter_worker,
	  KILLED,
	  SYS_sendmsg,
	  { -1, 0, MSG_FASTOPEN } },
	{ "worker kill", filter_worker, KILLED, SYS_kill },
	{ "worker tgkill", filter_worker, KILLED, SYS_tgkill },
	{ "dialer kill", filter_dialer, EPERM, SYS_kill },
	{ "dialer F_SETOWN", filter_dialer, EPERM, SYS_fcntl, { -1, F_SETOWN } },
	{ "dialer F_SETOWN_EX", filter_dialer, EPERM, SYS_fcntl, { -1, F_SETOWN_EX } },
	{ "dialer FIOSETOWN", filter_dialer, EPERM, SYS_ioctl, { -1, FIOSETOWN } },
	{ "dialer SIOCSPGRP", filter_dialer, EPERM, SYS_ioctl, { -1, SIOCSPGRP } },
	{ "dialer prlimit", filter_dialer, EPERM, SYS_prlimit64, { -1 } },
	{ "accounts user namespace",
	  filter_accounts,
	  EPERM,
	  SYS_clone,
	  { CLONE_NEWUSER | CLONE_FS } },
	{ "accounts clone3", filter_accounts, ENOSYS, SYS_clone3 },
#ifndef GANGWAY_INSTRUMENTED
	{ "config open to write", filter_config, KILLED, SYS_openat, { 0, 0, O_WRONLY } },
	{ "proxy link open", filter_proxy_link, KILLED, SYS_openat },
	{ "formatter open", filter_formatter, KILLED, SYS_openat },
	{ "worker open", filter_worker, EACCES, SYS_openat },
	{ "broker ptrace", broker, KILLED, SYS_ptrace, { -1 } },
#endif
	{ "accounts execve", filter_accounts, EPERM, SYS_execve },
};

static int attempt(const struct row *row, bool filtered)
{
	int status;

	if (fork() == 0) {
		if (filtered && row->filter() < 0)
			_exit(255);
		syscall(SYS_exit_group, syscall(row->call, row->arguments[0], row->arguments[1],
						row->arguments[2], row->arguments[3], 0, 0) < 0
						? errno
						: 0);
	}
	wait(&status);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

TEST(refusals_come_from_the_filters)
{
	(void)arena;
	ROWS(row, rows)
		CHECK(attempt(row, true) == row->outcome && attempt(row, false) != row->outcome,
		      row->name);
}

RUN_TESTS(T(refusals_come_from_the_filters))
