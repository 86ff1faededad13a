/* How the log names a value. Without the key, a fingerprint cannot confirm a guess. */
#pragma once

#include "common/arena.h"

#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/utils.h>

#define FINGERPRINT_PREFIX "hmac-sha256:"
#define FINGERPRINT_KEY_SIZE crypto_auth_hmacsha256_KEYBYTES

static inline const char *fingerprint_of(struct arena *arena, const uint8_t *key, const char *value,
					 size_t size)
{
	uint8_t mac[crypto_auth_hmacsha256_BYTES];
	char hex[2 * sizeof mac + 1];

	crypto_auth_hmacsha256(mac, (const uint8_t *)value, size, key);
	return arena_format(arena, FINGERPRINT_PREFIX "%s",
			    sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
}
