/* docker push. */
#pragma once

#include "launcher/archive/logins.h"
#include "launcher/archive/packing.h"

/* The registry that an image of this name goes to. */
const char *push_registry_of(const char *name);
/* `tell` gets Docker's lines. Returns what it has sent, or ends the process. */
struct packed push_image(struct runner *runner, const char *name, struct login login,
			 void (*tell)(const char *line));
