/* A sandbox's worker: reads its traffic, and holds its credentials and nobody else's. */
#pragma once

#include "proxy/channel/link.h"

_Noreturn void worker_run(const struct pair_setup *post);
