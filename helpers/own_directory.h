/* Taking a directory over as root, for gangway-setup and the logger. Both exit on failure. */
#pragma once

#include <sys/types.h>

/* Makes it if need be. Only one that is root's or `broker`'s, and not shared by all, is taken. */
int own_directory(int parent, const char *path, uid_t broker, uid_t uid, gid_t gid, mode_t mode);
/* Keeps other brokers out for as long as the descriptor is open. It waits up to `timeout` ms. */
void own_directory_lock(int directory, const char *path, int timeout);
