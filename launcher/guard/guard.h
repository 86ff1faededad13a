/*
 * The guard: a process of the owner's that keeps a sandbox from using its mounts to run programs on
 * the host, and searches them for secrets. It has no more rights than its owner. It serves one
 * sandbox at a time, and the broker ends that sandbox if the guard goes.
 */
#pragma once

#include "launcher/requests/submit.h"

/* As submit_request, for a new sandbox. */
MUST_USE bool guard_submit(const struct request *request, const struct view *view,
			   struct outcome *outcome);

/* The launcher runs itself with this one word, and a socket to itself as stdin. */
#define GUARD_WORD "--guard"
int guard_main(void);
