/* An image's settings, which are the Config of `docker image inspect`, and what changes them. */
#pragma once

#include "launcher/build/dockerfile.h"
#include "launcher/build/expand.h"

/* A copy, or for NULL empty ones. Either way there is a PATH, as in Docker. */
json *settings_copy(json *settings);
void settings_free_all(void);
/* Its words, or for the other form the shell's and `text`. */
strings settings_command(json *settings, const struct instruction *instruction, const char *text);
/* From the working directory, if it is relative. */
const char *settings_path(json *settings, const char *path);
void settings_add_label(json *settings, const char *name, const char *value);
/*
 * Changes `scope`. False if it is not an instruction that does only that. `has_command`
 * is whether a CMD has come since the last FROM.
 */
bool settings_apply(struct scope *scope, const struct instruction *instruction, bool *has_command);
