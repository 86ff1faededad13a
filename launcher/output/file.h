/* Writing the file that -o names. A failure leaves any earlier one as it was. */
#pragma once

#include "model/problem.h"

#include <stdio.h>

struct output_file {
	FILE *stream;
	const char *path, *temporary; /* the second is NULL for stdout or a device */
};

/* "-" is stdout. The first two die on failure. */
struct output_file output_begin(const char *path, unsigned mode);
void output_finish(struct output_file *file);
_Noreturn void output_abandon(const struct output_file *file, const struct problem *problem);
