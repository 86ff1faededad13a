/*
 * One system call table for each role. A name that an architecture lacks is left out there, so
 * the tables list both the old calls and the *at forms that arm64 has instead.
 */
#pragma once

#include "common/util.h"

#include <sched.h>
#include <seccomp.h>
#include <signal.h>

struct call_rule {
	const char *name;
	int error; /* the errno to answer with, or 0 to allow */
	unsigned conditions;
	struct scmp_arg_cmp on[3];
};

/* The formatter takes the braces of these initialisers for blocks. */
/* clang-format off */
#define ALLOW(call) { #call }
#define ALLOW_IF(call, condition) { #call, 0, 1, { condition } }
#define REFUSE(call, errno_value) { #call, errno_value }
#define REFUSE_IF(call, errno_value, condition) { #call, errno_value, 1, { condition } }
#define ARG_MASKED(index, mask, value) { index, SCMP_CMP_MASKED_EQ, mask, value }
#define ARG_IS_SET(index) { index, SCMP_CMP_NE, 0 }
/* clang-format on */

/* The kernel ignores the upper half of an int, so a filter must too. */
#define ARG_IS(index, value) ARG_MASKED(index, UINT32_MAX, value)

/* For clone: the flags of a plain fork(), so no shared memory and no new namespace. */
#define ARG_IS_FORK ARG_MASKED(0, ~(uint64_t)(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID), SIGCHLD)

/* Where a filter goes: into this process, or else compiled into the file with that descriptor. */
#define FILTER_LOAD (-1)

/* Any other call kills the process. Also allows what the C library needs for memory and time. */
MUST_USE int filter_allow_only(const struct call_rule *rules, size_t count, int destination);
/* Any other call is allowed, for 32-bit programs too. */
MUST_USE int filter_refuse(const struct call_rule *rules, size_t count);

/* These return 0 or -errno. */
MUST_USE int filter_broker(int destination);
MUST_USE int filter_logger(void);
MUST_USE int filter_mounter(void);
MUST_USE int filter_networks(void);
MUST_USE int filter_storage(void);
MUST_USE int filter_accounts(void);
MUST_USE int filter_config(void);
MUST_USE int filter_proxy_link(void);
MUST_USE int filter_formatter(void);
MUST_USE int filter_images(void);
MUST_USE int filter_dialer(void);
MUST_USE int filter_worker(void);
/* RLIMIT_LOCKS can be changed only by a call whose sixth argument is `cookie`. */
MUST_USE int filter_guest(uint64_t cookie);
