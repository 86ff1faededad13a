#include "launcher/base/state.h"

#include "common/directory.h"
#include "launcher/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>

const char *state_directory(void)
{
	const char *base = launcher_variable("XDG_STATE_HOME");

	return format("%s/gangway", base ? base : launcher_expand_home("~/.local/state"));
}

int state_open(const char *path, int flags)
{
	const char *whole = format("%s/%s", state_directory(), path);
	int fd = open(whole, flags | O_CLOEXEC | O_NONBLOCK, 0600);

	if (fd >= 0 || errno != ENOENT || !(flags & O_CREAT))
		return fd;
	directory_make(dirname(arena_string(memory, whole)), 0700);
	return open(whole, flags | O_CLOEXEC, 0600);
}
