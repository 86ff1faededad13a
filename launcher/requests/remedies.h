/* All that the policy refuses of a request, and the lines of policy that would allow it. */
#pragma once

#include "ipc/launcher.h"

struct remedies {
	LIST(struct problem) refusals; /* the first is the one that the broker would name */
	const char *profile;
	strings lines; /* YAML, for the administrator to merge into the profile */
};

/* What a request will need of its profile, beyond what the policy checks at its start. */
struct needs {
	const char *held;   /* a variable that the proxy must hold; or NULL */
	strings held_hosts; /* where that goes */
	strings downloads;  /* hosts, and names of the shipped lists */
	strings images;
	bool builds;
};

struct remedies remedies_for(const struct view *view, const struct request *request);
struct remedies remedies_with(const struct view *view, const struct request *request,
			      const struct needs *needs);
/* As text for people, without the first refusal. */
strings remedies_text(const struct remedies *remedies);
/* For a sandbox that got other groups than it should: says so if a device's CDI file adds some. */
void remedies_blame_devices(const struct profile *profile, struct problem *problem);
