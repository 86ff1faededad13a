/* How the latest sandboxes ended, for an owner who asks after one that has gone. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "ipc/launcher.h"

/* For the sandbox's owning thread, during the tear-down. */
void endings_add(const struct sandbox *sandbox, refused_list refused);
/* By name or id, and only ever within one uid; with `parent`, among that sandbox's children. */
struct ending endings_find(struct arena *arena, uint32_t uid, const char *parent, const char *name);
/* Of those that were refused anything, while their output would be kept. */
refusals_list endings_refusals(struct arena *arena, uint32_t uid);
/* Forgets jobs' output after a time. */
void endings_expire(void);
