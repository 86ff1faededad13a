/* Moves a command's bytes between the guest's pipes or pty and our own stdin, stdout and stderr. */
#pragma once

#include "common/socket.h"
#include "model/command.h"

/* Is shown the command's stdout. */
struct output_tap {
	void (*see)(const char *data, size_t size); /* or NULL */
	bool instead;				    /* of our own stdout getting it */
	void (*begun)(void);			    /* or NULL */
};

/* Where the command's stdout and stderr go. */
extern int relay_outputs[2];

void relay_begin(const struct fds *fds, uint32_t flags, const struct output_tap *tap);
/* Until the broker has something to say. False at the deadline. */
bool relay_until_readable(int broker, int64_t deadline);
/* Delivers what the command had written by now, and lets go. Returns 0, or why output was lost. */
int relay_end(void);
