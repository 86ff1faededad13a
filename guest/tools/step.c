/* Becomes a RUN's command. An image's variables are no secrets, so they come as words. */
#include "guest/guest.h"
#include "transfer/layer.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>

/* Above those that a script redirects. */
#define FIRST_LOCK_DESCRIPTOR 100

/* The command inherits the lock, and it ends with the step's last process. */
static void lock(const char *directory)
{
	OWNED_FD int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_EX) < 0 || fcntl(fd, F_DUPFD, FIRST_LOCK_DESCRIPTOR) < 0)
		err(STATUS_CANNOT_RUN, "cannot lock %s", directory);
}

static void apply(char *setting)
{
	char *value = strchr(setting, '=') + 1;

	if (text_after(setting, STEP_LOCK)) {
		lock(value);
	} else if (text_after(setting, STEP_UNSET)) {
		unsetenv(value);
	} else if (text_after(setting, STEP_COPY_OF)) {
		const char *name = strsep(&value, "=");

		setenv(name, text_or_empty(getenv(text_or_empty(value))), true);
	} else {
		putenv(setting);
	}
}

void step_main(char **words)
{
	for (; *words && strchr(*words, '='); words++)
		apply(*words);
	if (!*words || !words[1])
		errx(STATUS_REFUSED, "a step needs a command");
	if (streq(*words, STEP_SCRIPT)) {
		int script = memfd_create("script", 0);

		if (script >= 0 && fd_write_all(script, words[1], strlen(words[1])) == 0)
			fexecve(script, (char *[]){ "script", NULL }, environ);
		words[1][strcspn(words[1], "\n")] = 0;
	} else {
		execvp(words[1], words + 1);
	}
	err(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s", words[1]);
}
