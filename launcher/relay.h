/* Moves a command's bytes between the guest's pipes or pty and our own stdin, stdout and stderr. */
#pragma once

#include "common/protocol.h"
#include "common/socket.h"

/* Takes the command's stdout in place of our own. */
typedef void output_sink(const char *data, size_t size);

void relay_begin(const struct fds *fds, uint32_t flags, output_sink *sink);
/* Until the broker has something to say. False at the deadline. */
bool relay_until_readable(int broker, int64_t deadline);
/* Delivers what the command had written by now, and lets go. Returns 0, or why output was lost. */
int relay_end(void);
