/* For doctor: whether the user's Engine API answers, and whether Docker's clients will find it. */
#pragma once

#include "launcher/base/launcher.h"

/* False, with `problem` set, if it does not answer or cannot reach the broker. */
MUST_USE bool api_check_server(const char *socket, struct problem *problem);
strings api_check_warnings(const char *socket);
