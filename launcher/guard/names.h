/* The names by which programs on the host find something to run. Each list ends with NULL. */
#pragma once

#include <stdbool.h>

extern const char *const git_hook_names[];
/* Beside a checkout's .git. A hook that is installed runs the commands in them. */
extern const char *const hook_manager_files[];
/* Agents' and editors' files and folders, below the folder that they open. */
extern const char *const settings_paths[];

/* Whether a directory with an entry of this name may be a site. The first includes the second. */
bool name_marks_site(const char *name);
bool name_marks_git_directory(const char *name);
