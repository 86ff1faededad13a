/* Builds an image of the caller's own from a Dockerfile, in sandboxes. */
#pragma once

#include "ipc/launcher.h"
#include "launcher/options/args.h"
#include "launcher/options/forward.h"

/* Where the result goes, beside the caller's images. */
struct build_output {
	enum { OUTPUT_DIRECTORY, OUTPUT_TAR, OUTPUT_ARCHIVE, OUTPUT_REGISTRY } type;
	const char *destination; /* a path; for the second and third, "-" is stdout */
};

struct build {
	struct request like; /* the profile, the network and the limits of each sandbox */
	struct forwarding forwarding;
	strings names, labels;
	strings secrets; /* as --secret has them */
	pairs arguments, contexts;
	LIST(struct build_output) outputs;
	const char *context; /* a directory, "-" for a Dockerfile on stdin, or NULL for none */
	const char *file;    /* a path, "-" for stdin, or NULL for the context's */
	const char *text;    /* in place of any file, or NULL */
	const char *target;
	bool quiet, without_cache;
};

/* options.c: those that both command lines have. */
bool build_option(struct args *args, struct build *build);
/* With no name, a build that only gives files makes no image. */
bool build_gives_only_files(const struct build *build);
bool build_writes_to_stdout(const struct build *build);

/* NULL if it gives only files. Ends the process on failure. */
const struct own_image *build_image(struct build *build);
