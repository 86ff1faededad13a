/* The paths, ids and descriptors that the set-up settled. They never change, and none is secret. */
#pragma once

#include "ipc/handover.h"

extern struct host host;

/*
 * Returns in a process that is no longer root, and is under its filter. On a first call, as root,
 * it does not return: it has gangway-setup take this process over, which then starts us again.
 */
void host_take_over(char **argv);
/* Tells systemd, if it started us. */
void host_ready(void);
