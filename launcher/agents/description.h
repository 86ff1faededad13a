/* An agent, as a small YAML file describes it: gangway-agent(5). It can widen no profile. */
#pragma once

#include "launcher/base/launcher.h"

struct agent_build {
	const char *dockerfile; /* NULL if its image is not built */
	strings images;		/* those that the Dockerfile names */
	strings egress;		/* hosts, and names of the shipped lists */
};

struct agent {
	const char *name, *image;
	const char *key;   /* the variable that the proxy must hold; or NULL */
	strings hosts;	   /* where that goes */
	const char *login; /* the file in its home that a subscription's login makes; or NULL */
	strings command;
	pairs env;
	const char *setup; /* shell text that runs first; or NULL */
	struct agent_build build;
};

/* The user's own file comes first, then the site's, then the shipped one. Ends the process. */
struct agent agent_named(const char *name);
