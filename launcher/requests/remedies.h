/* All that the policy refuses of a request, and the lines of policy that would allow it. */
#pragma once

#include "ipc/launcher.h"

struct remedies {
	LIST(struct problem) refusals; /* the first is the one that the broker would name */
	const char *profile;
	strings lines; /* YAML, for the administrator to merge into the profile */
};

struct remedies remedies_for(const struct view *view, const struct request *request);
/* As text for people, without the first refusal. */
strings remedies_text(const struct remedies *remedies);
/* For a sandbox that got other groups than it should: says so if a device's CDI file adds some. */
void remedies_blame_devices(const struct profile *profile, struct problem *problem);
