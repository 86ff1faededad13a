/* The start of gangway-proxy and gangway-minter, which root runs beside the broker. Failures exit.
 */
#pragma once

#include "seccomp/drop.h"

struct privileges side_service_account(const char *name);
/* Listens in a directory of `run_dir` that only the broker can enter. `socket` is DIRECTORY/NAME.
 */
int side_service_listen(const char *run_dir, const char *socket, uid_t own_uid);
/* To the journal, and to systemd over the socket from notices_connect, which it closes. */
void side_service_say_ready(const char *run_dir, const char *socket, int notices);
