/* ADD of a URL or a repository. */
#pragma once

#include "launcher/build/runner.h"

/* The digest of an input that its checksum pins, so that the cache needs no fetch; or NULL. */
const char *remote_pinned_digest(const struct remote *remote);
/* Gives the input its stream and its digest. It ends the process on failure. */
void remote_fetch(struct runner *runner, const struct step *step, struct input *input);
