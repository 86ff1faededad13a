/* Between tar archives and the guest's streams or a directory, a piece at a time. */
#pragma once

#include "transfer/layer.h"

/* An archive may be plain or compressed. Each function is false with `problem` set. */

MUST_USE bool tar_to_stream(int archive, int stream, struct problem *problem);
/* For the members of GUEST_EXPORT, which go under `top`. The stream may be hostile. */
MUST_USE bool tar_from_stream(int stream, const char *top, int archive, struct problem *problem);
/* Into the working directory, and nowhere else. `room` bounds what the files take. */
MUST_USE bool tar_unpack_here(int archive, uint64_t room, struct problem *problem);
