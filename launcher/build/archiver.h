/*
 * The calls to gangway-archive. It is a program of its own, since to load libarchive would slow
 * every command of ours.
 */
#pragma once

#include "transfer/layer.h"

#define ARCHIVE_PROGRAM "gangway-archive"
/* Its words that are for us alone. Each reads stdin. */
#define ARCHIVE_UNPACK "unpack"	  /* NAME: writes the members of an ADD's archive as a stream */
#define ARCHIVE_EXTRACT "extract" /* DIRECTORY: puts a stream's files there */
#define ARCHIVE_PACK "pack"	  /* FILE: writes a stream as a tar archive */
#define ARCHIVE_IS_NONE 3	  /* the status of the first for any other file */

/* For `struct gathering`. A program that has libarchive puts its own here. */
extern int (*archiver_unpack)(const struct layer_writer *writer, int fd, const char *name);
/* With these as its stdin and stdout, or for -1 ours. If it fails, it has said why, and we end. */
void archiver_call(const char *const *words, int input, int output);
