/* openat2, which the C library does not wrap. */
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With O_PATH and O_CLOEXEC beside `flags`. `resolve` has the RESOLVE_ restrictions. */
static inline int open_path(int directory, const char *path, uint64_t flags, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags, .resolve = resolve };

	return (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
}
