/* ADD of a tar archive, plain or compressed. */
#pragma once

#include "transfer/layer.h"

/* For `struct gathering`. It leaves a file that is no archive at its start. */
int archive_unpack(const struct layer_writer *writer, int fd, const char *name);
/* The same for a plain one that may come through a pipe. */
int archive_read(const struct layer_writer *writer, int fd, const char *name);
