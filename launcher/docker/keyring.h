/*
 * The values that a kept container's description leaves out, and that a later start cannot give
 * again. They stay in the owner's keyring: kernel memory, which no sandbox may ask for and a reboot
 * empties.
 */
#pragma once

#include "common/arena.h"

/* For so many milliseconds, or with 0 until they are forgotten. False with errno. */
bool keyring_store(const char *id, pairs values, uint64_t time);
/* None if there are none. */
pairs keyring_load(const char *id);
void keyring_forget(const char *id);
