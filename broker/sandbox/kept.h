/* A sandbox as one run of a kept container. Each function does nothing for any other sandbox. */
#pragma once

#include "broker/sandbox/launch.h"

/* With `launch->holdings` open: finds the container, or makes it. */
MUST_USE bool kept_prepare(struct launch *launch);
/* Once the guest's process is there, and before it has confined itself. */
MUST_USE bool kept_attach(struct launch *launch);
/* Once the sandbox's start is on record. */
MUST_USE bool kept_note_run(struct launch *launch);

/* At an adoption. */
void kept_recall(struct sandbox *sandbox);
/* For the owning thread, during the tear-down. */
void kept_note_end(struct sandbox *sandbox);

static inline bool kept_is_run(const struct spec *spec)
{
	return spec->options.kept && spec->options.kept_use != KEPT_VISIT;
}
