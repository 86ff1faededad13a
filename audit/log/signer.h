/* The signing key, which is visible to signer.c alone. */
#pragma once

#include "common/arena.h"

/* Wipes the seed. */
void signer_start(uint8_t *seed);
/* Both are in hexadecimal. */
const char *signer_public_key(void);
const char *signer_sign(struct arena *arena, const char *statement);
