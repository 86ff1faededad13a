#include "launcher/output/file.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

void output_abandon(const struct output_file *file, const struct problem *problem)
{
	if (file->temporary)
		unlink(file->temporary);
	die_of(problem);
}

static _Noreturn void give_up(const struct output_file *file)
{
	struct problem problem;

	problem_set(&problem, ERROR_OUTPUT_FAILED,
		    "cannot write %s: %s; choose another place with -o", file->path,
		    strerror(errno));
	output_abandon(file, &problem);
}

struct output_file output_begin(const char *path, unsigned mode)
{
	char *temporary =
		streq(path, "-") || text_after(path, "/dev/") ? NULL : format("%s.XXXXXX", path);
	int fd = temporary	    ? mkstemp(temporary)
		 : streq(path, "-") ? dup(STDOUT_FILENO)
				    : open(path, O_WRONLY | O_CLOEXEC);
	struct output_file file = { fd < 0 ? NULL : fdopen(fd, "w"), path, temporary };

	if (!file.stream || (temporary && fchmod(fd, mode) < 0))
		give_up(&file);
	return file;
}

void output_finish(struct output_file *file)
{
	if (fflush(file->stream) != 0 || ferror(file->stream) || fclose(file->stream) != 0 ||
	    (file->temporary && rename(file->temporary, file->path) < 0))
		give_up(file);
}
