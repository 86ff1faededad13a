/* The way in: each connection has a thread to itself, which serves one request. */
#pragma once

#include <stdbool.h>

/* Starts a thread that accepts callers. It starts more as they are needed. */
bool accept_start(void);
/* For children_accept_calls. */
void *accept_calls_of_parent(void *held);
