/*
 * Reads a draft or a checkout. A sandbox may be changing either, so no path is ever followed
 * through a symlink, and nothing but a regular file is read.
 */
#pragma once

#include "launcher/draft/manifest.h"

/* `top` is an open directory, and `path` lies below it. -1 with errno. */
int folder_open(int top, const char *path, int flags);
/* The directory that a path lies in, which is made if need be. */
int folder_open_parent(int top, const char *path);
/* A file, or a symlink's target as a file in memory. It sets `seen` to what it has opened. */
int folder_open_content(int top, const char *path, struct version *seen);
/* Without a hash. It ends the process if it cannot tell. */
struct version folder_look(int top, const char *path);
/* Gives it one. False if the file can no longer be read. */
bool folder_hash(int top, const char *path, struct version *version);
/* From where both stand to the end. Returns 0 or -errno. */
int folder_copy_content(int from, int to);

/* Gets everything below a directory. For a directory, it answers whether to go into that. */
typedef bool folder_visitor(void *context, const char *path, const struct stat *st);
/* `path` may be empty. It ends the process for a directory that cannot be read. */
void folder_walk(int top, const char *path, folder_visitor *visit, void *context);

/* All after its last slash. */
const char *folder_name(const char *path);
