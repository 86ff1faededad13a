/* Where a user's Engine API listens, for its own program and for those that must know of it. */
#pragma once

#include "common/util.h"

#define API_PROGRAM "gangway-api"
#define API_CONTEXT "gangway"
/* After a socket's path: a file that its server locks, and that says what the socket is. */
#define API_LOCK_SUFFIX ".api-lock"

/*
 * With `is_in_session`, it is in the directory that goes with the user's last login, if there is
 * one.
 */
const char *api_usual_socket(bool is_in_session);
/* A symlink to the socket, for as long as it is enabled. */
const char *api_enabled_link(void);
/* NULL if it is not enabled. */
const char *api_enabled_socket(void);
/*
 * Whether this canonical path is a socket of the API's, or a directory above a usual or the enabled
 * one.
 */
bool api_is_at(const char *path);
/* The file that a login reads, for the variables of Docker's clients. */
const char *api_login_script(void);
/* The directory of Docker's own settings. */
const char *api_docker_directory(void);
/* Goes on as gangway-api, with this first word unless it is NULL. */
_Noreturn void api_become(const char *first, char **words);
