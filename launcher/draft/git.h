/*
 * The host's git, for drafts. It runs in the checkout, or in a repository of our own making, and
 * never in a draft, whose settings and hooks a sandbox may have written.
 */
#pragma once

#include "launcher/base/program.h"

/* The index that it is to use, or NULL for the repository's. */
extern const char *git_index;

struct program_result git_run(const char *directory, const char *const *words, struct bytes input);
/* What it printed, without the last newline; or NULL if it failed. */
char *git_try(const char *directory, const char *const *words);
/* The same, but a failure ends the process. */
char *git_do(const char *directory, const char *const *words);
/* The fields of an output that are not empty. */
strings git_split(struct bytes output, char divider);
strings git_lines(const char *text);
