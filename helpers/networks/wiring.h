/* What each question does. `process` is a sandbox's pidfd. A failure is -errno. */
#pragma once

#include "ipc/networks.h"

/* These two return a descriptor. */
int wiring_add_proxy(const struct hub_question *question, int process);
int wiring_listen(const struct listen_question *question);

int wiring_add_link_source(int process);
/* EXFULL if the network has no address left. */
int wiring_join(const struct member_question *question, int process, uint32_t *address);
int wiring_leave(const struct member_question *question);
