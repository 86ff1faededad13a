/*
 * Runs the image's sshd for one connection, and gives its sessions a command's variables, which
 * sshd would drop. It runs as a command, with a command's rights.
 */
#include "common/directory.h"
#include "common/text.h"
#include "guest/guest.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/netlink.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SESSION_WORD "ssh-session"
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define text(...) arena_format(&lasting, __VA_ARGS__)

static struct arena lasting;

static const char *first_program(const char *const *paths)
{
	while (*paths && access(*paths, X_OK) < 0)
		paths++;
	return *paths;
}

static int run(const char *const *argv)
{
	const pid_t child = fork();
	int status = 0;

	if (child == 0)
		execvp(*argv, (char *const *)argv);
	if (child <= 0)
		err(STATUS_REFUSED, "cannot run %s", *argv);
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

/*
 * As root, sshd ends unless it can chroot and can tell the kernel's audit, and no sandbox may do
 * either. The latest filter gives the answer, so a session's own makes chroot fail again.
 */
static void answer_chroot_with(int error)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (!filter ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO((uint32_t)error), SCMP_SYS(chroot), 0) < 0 ||
	    (!error && seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket),
					2, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
					SCMP_A2(SCMP_CMP_EQ, NETLINK_AUDIT)) < 0) ||
	    seccomp_load(filter) < 0)
		errx(STATUS_REFUSED, "cannot set a filter for sshd; start the sandbox as 'caller'");
	seccomp_release(filter);
}

static void prepare_for_root(void)
{
	/* Setting the groups that we have needs the right, and changes nothing. */
	gid_t groups[64];
	const int count = getgroups(ARRAY_LEN(groups), groups);

	if (count >= 0 && setgroups((size_t)count, groups) < 0)
		errx(STATUS_REFUSED,
		     "as root, sshd needs SETUID and SETGID; start the sandbox as "
		     "'caller', or ask for those under the profile's 'capabilities'");
	directory_make("/run/sshd", 0755);
	answer_chroot_with(0);
}

/* Connections may begin at once, so each file gets its name when it is whole. */
static const char *make_keys(const char *public_key)
{
	const char *folder = text("/dev/shm/.gangway-ssh-%u", getuid());
	const char *own = text("%s/%d", folder, getpid());

	directory_make(folder, 0700);
	if (access(text("%s/host", folder), F_OK) < 0) {
		if (run(WORDS("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", own)))
			errx(STATUS_REFUSED, "cannot make a key for sshd in %s; make room there",
			     folder);
		(void)!link(own, text("%s/host", folder));
		unlink(own);
		unlink(text("%s.pub", own));
	}

	OWNED_FD int file = open(own, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd_write_all(file, public_key, strlen(public_key)) < 0 ||
	    rename(own, text("%s/client", folder)) < 0)
		err(STATUS_REFUSED, "cannot write in %s", folder);
	return folder;
}

static void check_user(const char *user)
{
	struct account account;

	if (!users_look_up(&lasting, user, &account) || account.uid != getuid())
		errx(STATUS_REFUSED,
		     "commands here run as uid %u, which '%s' is not; log in with that uid's name "
		     "from the image's /etc/passwd, as in 'ssh NAME@SANDBOX.gangway'",
		     getuid(), text_printable(&lasting, user));
}

static int serve(const char *user, const char *public_key)
{
	const char *sshd =
		first_program(WORDS("/usr/sbin/sshd", "/usr/bin/sshd", "/usr/local/sbin/sshd"));
	const char *sftp = first_program(
		WORDS("/usr/lib/openssh/sftp-server", "/usr/libexec/openssh/sftp-server",
		      "/usr/lib/ssh/sftp-server", "/usr/libexec/sftp-server"));

	if (!sshd)
		errx(STATUS_NOT_FOUND,
		     "this sandbox's image has no sshd; add openssh-server to it [not-found]");
	if (getuid())
		check_user(user);

	const char *keys = make_keys(public_key);

	if (!getuid())
		prepare_for_root();
	return run(
		WORDS(sshd, "-i", "-e", "-f", "/dev/null", "-h", text("%s/host", keys),
		      text("-oAuthorizedKeysFile=%s/client", keys), "-oStrictModes=no",
		      "-oAuthenticationMethods=publickey", "-oPermitRootLogin=yes",
		      text("-oAllowUsers=%s", getuid() ? "*" : "root"), "-oLogLevel=FATAL",
		      "-oAllowAgentForwarding=no", "-oPrintLastLog=no", "-oPrintMotd=no",
		      text("-oSubsystem=sftp %s", sftp ? sftp : "sftp-server"),
		      text("-oForceCommand=exec " GUEST_PROGRAM " " SESSION_WORD " %d", getpid())));
}

/* `server` is the process that runs `serve`, which has a command's variables and directory. */
static int enter_session(const char *server)
{
	OWNED_FD int file = open(text("/proc/%s/environ", server), O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	char *entries = arena_read(&lasting, file, 16 * MIB, &size);
	const char *command = getenv("SSH_ORIGINAL_COMMAND"), *terminal = getenv("TERM");
	const char *shell = first_program(WORDS("/bin/bash", "/bin/sh"));

	if (!entries || !shell || chdir(text("/proc/%s/cwd", server)) < 0)
		err(STATUS_REFUSED, "cannot give this session the sandbox's variables and a shell");
	setenv("SHELL", shell, true);
	for (size_t at = 0; at < size; at += strlen(entries + at) + 1)
		if (!terminal || !text_after(entries + at, "TERM="))
			putenv(entries + at);
	if (!getuid())
		answer_chroot_with(EPERM);
	/* No login shell, whose profile would replace the image's PATH. */
	execl(shell, shell, command ? "-c" : NULL, command, NULL);
	err(STATUS_CANNOT_RUN, "cannot run %s", shell);
}

int ssh_main(int argc, char **argv)
{
	if (argc == 4 && streq(argv[1], GUEST_SSH_V1))
		return serve(argv[2], argv[3]);
	return argc == 3 && streq(argv[1], SESSION_WORD) ? enter_session(argv[2]) : -1;
}
