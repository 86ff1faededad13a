/* An image's files, on their way out. */
#pragma once

#include "launcher/build/runner.h"

/* As the record should have a path that the user typed. */
const char *export_destination_of(const char *path);
/*
 * Returns their stream. The record has the image and `destination`, and the user is told of any
 * credential that may be among them. It ends the process on failure.
 */
int export_files(struct runner *runner, const struct start_image *image, const char *destination);
