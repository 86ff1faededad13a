/* The directories that a build copies from: its own, and those of --build-context. */
#pragma once

#include "launcher/build/recipe.h"
#include "launcher/secrets/search.h"

/* `dockerfile` is its path, beside which it may have rules of its own; or NULL. */
const struct context *context_open(const char *directory, const char *dockerfile);
/* As launcher_read_file, but no symlink leads a path in the context out of it. That may be NULL. */
char *context_read_file(const struct context *context, const char *path, size_t limit,
			size_t *size);
/* From then on, a held credential in a file is copied as its placeholder. */
void context_search_with(const struct secret_search *search);

/* These two end the process on failure. */

/* Of all that the input would bring, but for the times. */
const char *context_digest(const struct input *input);
/* Gives the input its stream. */
void context_gather(struct input *input);
