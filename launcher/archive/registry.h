/* Requests to a registry, each made by curl in a sandbox, under the profile's egress. */
#pragma once

#include "launcher/archive/logins.h"
#include "launcher/archive/packing.h"

struct registry {
	struct runner *runner;
	const char *name;	/* as in an image's */
	const char *repository; /* to push to; or NULL */
	struct login login;

	/* registry.c's own. */
	struct step step;
	const char *origin;
	bool is_authorised;
	variables held;
};

struct registry_request {
	const char *method, *url; /* the second may be only a path */
	const char *type;	  /* of the body */
	const struct blob *body;  /* or NULL */
};

struct registry_reply {
	unsigned status;
	pairs headers; /* their names in lower case */
	const char *body;
};

/* These end the process on failure. */

/* Starts the sandbox, and logs in if the registry asks for that. */
void registry_open(struct registry *registry);
struct registry_reply registry_ask(struct registry *registry, struct registry_request request);
/* With the registry's own words. `what` is what it has refused. */
_Noreturn void registry_fail(const struct registry *registry, const struct registry_reply *reply,
			     const char *what);
void registry_close(const struct registry *registry);
