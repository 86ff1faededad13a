/*
 * The API's socket, and the process that takes its connections. These end the process on failure.
 */
#pragma once

#include "common/util.h"

#include <sys/types.h>

/* With this word, and under systemd, the socket comes as this descriptor. */
#define INHERITED_WORD "--inherited"
#define INHERITED_FD 3

/* -1 if a server answers there already. */
int listener_open(const char *path);
/* Until `alive` is readable, unless it is -1. */
void listener_serve(int listener, int alive);
/* The process that serves at this path, or 0. */
pid_t listener_process(const char *path);
/* Takes the socket and its lock file away. */
void listener_remove(const char *path);
