/* A job's logs, in the order in which they were written. */
#pragma once

#include "ipc/builtin.h"

/* Where they go: at first, to our own stdout and stderr. A failure there ends the process. */
extern void (*log_sink)(enum logs_kind kind, const char *data, size_t size);

/* Takes the next bytes that a guest's BUILTIN_LOGS has printed. */
void log_pieces_take(const char *data, size_t size);
