/* The directory that a build copies from. */
#pragma once

#include "launcher/build/recipe.h"
#include "launcher/secrets/search.h"

/* `dockerfile` is its path, beside which it may have rules of its own; or NULL. */
void context_open(const char *directory, const char *dockerfile);
/* As launcher_read_file, but no symlink leads a path in the directory out of it. */
char *context_read_file(const char *path, size_t limit, size_t *size);
/* From then on, a held credential in a file is copied as its placeholder. */
void context_search_with(const struct secret_search *search);
/*
 * Of all that a COPY or an ADD would bring, but for the times. These two end the process on
 * failure.
 */
const char *context_digest(const struct step *step);
/* Returns the secrets that are in what it has written. */
struct protection context_write(const struct step *step, int fd);
/* An empty file with no name. */
int context_spool(void);
