/* The launcher's own small files, in ~/.local/state/gangway. */
#pragma once

/* With O_CREAT, it also makes the directories. */
int state_open(const char *path, int flags);
const char *state_directory(void);
