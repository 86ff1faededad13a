/* A sandbox's dialer: the only process of the proxy that looks a name up or connects. */
#pragma once

#include "proxy/channel/link.h"

_Noreturn void dialer_run(const struct pair_setup *post);
