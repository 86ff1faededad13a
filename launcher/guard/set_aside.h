/* Takes a file out of force by renaming it, so that nothing is deleted, and reports that. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What to put in its place: a file's content, or a symlink's target. */
struct replacement {
	const char *text;
	size_t size;
	mode_t mode;
};

/* `replacement` may be NULL. False if the file is still in force. */
bool set_aside(const char *path, const struct replacement *replacement);
