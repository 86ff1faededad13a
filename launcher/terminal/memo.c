#include "launcher/terminal/memo.h"

#include "launcher/base/launcher.h"
#include "launcher/base/state.h"

#include <fcntl.h>

#define LONGEST_MEMO 512

const char *memo_read(const char *name)
{
	OWNED_FD int fd = state_open(format("tasks/%s", name), O_RDONLY);
	char text[LONGEST_MEMO];
	ssize_t n = read(fd, text, sizeof text);

	return n < 0 ? NULL : arena_copy(memory, text, (size_t)n);
}

static bool replace(const char *name, const char *running)
{
	OWNED_FD int fd = state_open(format("tasks/%s", name), O_WRONLY | O_CREAT | O_TRUNC);

	return fd >= 0 && fd_write_all(fd, running, strnlen(running, LONGEST_MEMO)) == 0;
}

void memo_write(const char *name, const char *running)
{
	const char *present = memo_read(name);

	if (present && !streq(present, running))
		replace(name, running);
}

bool memo_renew(const char *name)
{
	bool had_one = memo_read(name) != NULL;

	/* Where nothing can be remembered, better to say it every time. */
	return !replace(name, "") || had_one;
}
