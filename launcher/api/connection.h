/* One client's connection, in a process of its own. It starts a worker for each request. */
#pragma once

#include "launcher/base/launcher.h"

_Noreturn void connection_serve(int client);
/* For a client whose request is not read. */
void connection_refuse(int client, unsigned status, const struct problem *problem);
/* In the static program, libmicrohttpd calls this in place of setting up GnuTLS. */
int connection_skip_tls(void);
