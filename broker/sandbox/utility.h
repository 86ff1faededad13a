/* Utility containers, in which nothing runs but our guest: to survey an image, or tidy one. */
#pragma once

#include "broker/sandbox/launch.h"

/*
 * Fills in `launch->layout`, and writes the sandbox's directory. Each image is surveyed once for
 * that, since a tmpfs must not hide its files.
 */
MUST_USE bool utility_survey_and_lay_out(struct launch *launch);

/*
 * Runs the guest with these words in `launch->image`, and returns its status. `container` gets the
 * ID, for utility_end, which must follow. The name starts with the short id of `launch->sandbox`.
 */
int64_t utility_run(struct launch *launch, const char *name, strings words, char *container);
MUST_USE bool utility_end(const char *name, char *container, struct problem *problem);
/* Of an own image's layers, once the engine has deleted those. */
void utility_forget_surveys(const char *layers);
