/* Builds an image of the caller's own from a Dockerfile, in sandboxes, one step at a time. */
#pragma once

#include "ipc/launcher.h"
#include "launcher/options/args.h"
#include "launcher/options/forward.h"

struct build {
	struct request like; /* the profile, the network and the limits of each sandbox */
	struct forwarding forwarding;
	strings names, labels;
	pairs arguments;
	const char *context; /* a directory, "-" for a Dockerfile on stdin, or NULL for none */
	const char *file;    /* a path, "-" for stdin, or NULL for the context's */
	const char *text;    /* in place of any file, or NULL */
	const char *target;
	bool quiet, without_cache;
};

/* Those that both command lines have. */
bool build_option(struct args *args, struct build *build);
/* Ends the process on failure. */
const struct own_image *build_image(struct build *build);
