/* The broker's side of the mounter, which does what still takes root. */
#pragma once

#include "common/socket.h"
#include "ipc/mounter.h"
#include "model/problem.h"

/* A little more than the mounter gives itself for one step. */
#define MOUNTER_TIMEOUT (12 * SECOND)

/* A conversation of its own, or -errno. What is staged in it lasts until mounter_close. */
int mounter_connect(void);
/* A mounter that does not answer has failed. */
bool mounter_ask(int channel, struct mounter_request *request, struct mounter_reply *reply);
void mounter_close(int *channel);
/* The same, followed by a text. `fds` go with the request, and are then replaced by the reply's. */
MUST_USE bool mounter_ask_with(int channel, struct mounter_request *request, const char *text,
			       struct fds *fds, struct mounter_reply *reply);
