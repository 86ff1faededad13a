/* The files of a checkout that its own settings or links make git, an agent or an editor run. */
#pragma once

#include "launcher/base/launcher.h"

/* Files and folders, from the checkout's top. A draft's guard cannot know those named in full. */
strings wiring_of(const char *origin);
bool wiring_has(strings wiring, const char *path);
