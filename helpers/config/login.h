/* The administrator's logins to registries. */
#pragma once

#include "common/arena.h"

/* "" where the file has no login for this registry, and NULL if it cannot be read. */
const char *login_token(struct arena *arena, const char *registry, const char *text, size_t size);
