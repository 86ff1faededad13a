/* From the guest's streams, which may be hostile, to tar archives or a directory. */
#pragma once

#include "transfer/layer.h"

#include <archive.h>

static inline void writer_drop(struct archive **archive)
{
	archive_free(*archive);
}
#define OWNED_ARCHIVE __attribute__((cleanup(writer_drop)))

/* It writes to `*fd` for as long as that is not -1. */
struct archive *writer_to_file(int *fd);
/* Into the working directory: no name and no symlink leads out of that. */
struct archive *writer_to_disk(void);
/* The next `item.size` bytes of `content` are its file's. */
MUST_USE bool writer_add(struct archive *archive, struct layer_item item, int content);

/* These two are false with `problem` set. */

/* The members go under `top`, which may be empty. */
MUST_USE bool writer_pack(int stream, const char *top, int archive, struct problem *problem);
/* Into the working directory, with no setuid or setgid bit, and hooks and settings set aside. */
MUST_USE bool writer_extract(int stream, struct problem *problem);
