#include "launcher/base/scratch.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

int scratch_file(void)
{
	const char *directory =
		launcher_variable("TMPDIR") ? launcher_variable("TMPDIR") : "/var/tmp";
	char *path = format("%s/gangway-build-XXXXXX", directory);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		die(ERROR_OUTPUT_FAILED,
		    "cannot make a file in %s: %s; set TMPDIR to another place", directory,
		    strerror(errno));
	unlink(path);
	return fd;
}
