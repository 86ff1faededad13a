#include "launcher/base/user_files.h"

#include "common/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

const char *user_file_read(const char *path)
{
	size_t size = 0;
	const char *text = launcher_read_file(path, 16 * MIB, &size);

	if (text ? strlen(text) < size : errno != ENOENT)
		die(ERROR_BAD_CONFIG, "cannot read %.300s: %s; mend or move that file", path,
		    text ? "it is no text" : strerror(errno));
	return text;
}

void user_file_write(const char *path, const char *text)
{
	char *real = arena_alloc(memory, PATH_MAX);
	struct stat st = { .st_mode = 0600 };

	path = realpath(path, real) ? real : path;
	stat(path, &st);

	const char *parent = dirname(arena_string(memory, path));

	directory_make(parent, 0700);

	OWNED_FD int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0 ||
	    (errno = -directory_replace_file(directory, basename(arena_string(memory, path)), text,
					     strlen(text), st.st_mode & 0777, true)))
		die(ERROR_OUTPUT_FAILED,
		    "cannot write %.300s: %s; make room there, or let yourself write it", path,
		    strerror(errno));
}

/* With each of `special` replaced by the text of the same place. */
static const char *quoted(const char *text, char mark, const char *special,
			  const char *const *in_place)
{
	strings parts = { 0 };

	for (; *text; text++)
		strings_add(memory, &parts,
			    strchr(special, *text) ? in_place[strchr(special, *text) - special]
						   : arena_copy(memory, text, 1));
	return format("%c%s%c", mark, strings_join(memory, parts, ""), mark);
}

const char *quote_for_shell(const char *text)
{
	return quoted(text, '\'', "'", (const char *[]){ "'\\''" });
}

const char *quote_for_unit(const char *text)
{
	return quoted(text, '"', "\"\\%\n", (const char *[]){ "\\\"", "\\\\", "%%", "\\n" });
}
