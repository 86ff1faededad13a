/*
 * What is remembered of a task between its sandboxes: that it had one, and the names of the
 * programs that ran in its background. It only decides what a note says.
 */
#pragma once

#include "common/util.h"

/* NULL if the task has had no sandbox. */
const char *memo_read(const char *name);
void memo_write(const char *name, const char *running);
/* For a new sandbox. Returns whether there may have been one before. */
bool memo_renew(const char *name);
