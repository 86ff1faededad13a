/* The helpers that fork a child for each channel. None runs a program or connects to anything. */
#include "seccomp/filter.h"

#include <fcntl.h>
#include <sys/socket.h>

/* A child for each channel, with a time for each question. */
#define FORKING ALLOW_IF(clone, ARG_IS_FORK), ALLOW(alarm), ALLOW(setitimer)

/* It reads and writes its channels, and nothing else. */
static const struct call_rule formatter[] = { FORKING };

static const struct call_rule config[] = {
	FORKING,

	/* Each child first gives up all paths but the CDI files, and can only read those. */
	ALLOW(landlock_create_ruleset),
	ALLOW(landlock_add_rule),
	ALLOW(landlock_restrict_self),
	ALLOW_IF(openat, ARG_MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)),
	ALLOW(getdents64),
};

static const struct call_rule images[] = {
	FORKING,

	/* The catalogue. Landlock keeps these to its directory. */
	ALLOW(openat),
	ALLOW(faccessat),
	ALLOW(faccessat2),
	ALLOW(getdents64),
	ALLOW(mkdirat),
	ALLOW(unlinkat),
	ALLOW(renameat),
	ALLOW(fsync),
	ALLOW(flock),
};

static const struct call_rule proxy_link[] = {
	FORKING,

	/* Checking the listeners that a guest sends. */
	ALLOW_IF(getsockopt, ARG_IS(1, SOL_SOCKET)),

	/* The timer that keeps a close prompt. */
	ALLOW(gettid),
	ALLOW(timer_create),
	ALLOW(timer_settime),
	ALLOW(timer_delete),
};

int filter_formatter(void)
{
	return filter_allow_only(formatter, ARRAY_LEN(formatter), FILTER_LOAD);
}

int filter_config(void)
{
	return filter_allow_only(config, ARRAY_LEN(config), FILTER_LOAD);
}

int filter_images(void)
{
	return filter_allow_only(images, ARRAY_LEN(images), FILTER_LOAD);
}

int filter_proxy_link(void)
{
	return filter_allow_only(proxy_link, ARRAY_LEN(proxy_link), FILTER_LOAD);
}
