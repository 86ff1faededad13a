/* gangway-storage runs the machine's programs, so this names only what none of them needs. */
#include "seccomp/filter.h"

#include <errno.h>

static const struct call_rule rules[] = {
	REFUSE(socket, EPERM), /* so it cannot reach the engine */
	REFUSE(ptrace, EPERM),
	REFUSE(process_vm_readv, EPERM),
	REFUSE(process_vm_writev, EPERM),
	REFUSE(pidfd_getfd, EPERM),
	REFUSE(bpf, EPERM),
	REFUSE(io_uring_setup, EPERM),
	REFUSE(userfaultfd, EPERM),
};

int filter_storage(void)
{
	return filter_refuse(rules, ARRAY_LEN(rules));
}
