/* Changes to the files in a user's home. Each ends the process on failure. */
#pragma once

#include "launcher/base/launcher.h"

/* NULL if it is not there. */
const char *user_file_read(const char *path);
/* Whole or not at all. One that is there keeps its mode, and stays behind its symlink. */
void user_file_write(const char *path, const char *text);
/* For a shell, and for systemd. */
const char *quote_for_shell(const char *text);
const char *quote_for_unit(const char *text);
