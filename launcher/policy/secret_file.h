/* Whether the broker will be able to use the file of a held credential. */
#pragma once

/* What is wrong with it, or NULL. Only root can see all of it, so others may be told of nothing. */
const char *secret_file_fault(const char *path);
/* Of a file that can be used: what is probably a slip in it, or NULL. */
const char *secret_file_doubt(const char *path);
/* The same as the first, for a command that mints. */
const char *secret_command_fault(const char *path);
