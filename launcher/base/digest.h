/* The SHA-256 of what comes in pieces, spelled as hash_text() spells it. */
#pragma once

#include "common/arena.h"
#include "common/hash.h"

#include <sodium.h>

static inline const char *digest_finish(struct arena *arena, crypto_hash_sha256_state *state)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	char digits[2 * sizeof hash + 1];

	crypto_hash_sha256_final(state, hash);
	return arena_format(arena, HASH_PREFIX "%s",
			    sodium_bin2hex(digits, sizeof digits, hash, sizeof hash));
}
