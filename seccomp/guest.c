/* Stacked on the engine's profile: kernel interfaces that sandboxes rarely need and exploits do. */
#include "seccomp/filter.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

int filter_guest(uint64_t cookie)
{
	const struct call_rule rules[] = {
		/* ENOSYS, so that programs fall back as they would on an older kernel. */
		REFUSE(io_uring_setup, ENOSYS),
		REFUSE(io_uring_enter, ENOSYS),
		REFUSE(io_uring_register, ENOSYS),
		REFUSE(clone3, ENOSYS),
		REFUSE(keyctl, ENOSYS),
		REFUSE(add_key, ENOSYS),
		REFUSE(request_key, ENOSYS),
		REFUSE(userfaultfd, EPERM),
		REFUSE(bpf, EPERM),
		REFUSE(perf_event_open, EPERM),

		/* A user namespace would hand back every capability. */
		REFUSE_IF(unshare, EPERM, ARG_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER)),
		REFUSE_IF(clone, EPERM, ARG_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER)),

		/* Typing into a terminal. */
		REFUSE_IF(ioctl, EPERM, ARG_IS(1, TIOCSTI)),
		REFUSE_IF(ioctl, EPERM, ARG_IS(1, TIOCLINUX)),

		/*
		 * socketcall hides the family behind a pointer, so libseccomp refuses its socket()
		 * whole.
		 */
		REFUSE_IF(socket, EAFNOSUPPORT, ARG_IS(0, AF_VSOCK)),
		REFUSE_IF(socket, EAFNOSUPPORT, ARG_IS(0, AF_ALG)),
		REFUSE_IF(socket, EAFNOSUPPORT, ARG_IS(0, AF_PACKET)),

		/* This limit marks which command a process belongs to. */
		REFUSE_IF(setrlimit, EPERM, ARG_IS(0, RLIMIT_LOCKS)),
		{ "prlimit64",
		  EPERM,
		  3,
		  { ARG_IS(1, RLIMIT_LOCKS),
		    { 2, SCMP_CMP_NE, 0, 0 },
		    { 5, SCMP_CMP_NE, cookie, 0 } } },
	};

	return filter_refuse(rules, ARRAY_LEN(rules));
}
