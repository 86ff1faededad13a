/* The protocol's revisions and methods, and the loop that serves them. */
#pragma once

#include "launcher/terminal/terminal.h"

/* Until the client closes stdin or stdout. */
/* `argv` is this process's own, ended by NULL. */
int server_run(struct terminal *terminal, strings argv);
