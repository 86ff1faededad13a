/* For the checkpoints. It signs only statements that file.c has made, never a broker's text. */
#include "audit/log/signer.h"

#include <sodium.h>

static uint8_t secret_key[crypto_sign_SECRETKEYBYTES];
static char public_text[2 * crypto_sign_PUBLICKEYBYTES + 1];

void signer_start(uint8_t *seed)
{
	uint8_t public[crypto_sign_PUBLICKEYBYTES];

	crypto_sign_seed_keypair(public, secret_key, seed);
	sodium_memzero(seed, crypto_sign_SEEDBYTES);
	sodium_bin2hex(public_text, sizeof public_text, public, sizeof public);
}

const char *signer_public_key(void)
{
	return public_text;
}

const char *signer_sign(struct arena *arena, const char *statement)
{
	uint8_t signature[crypto_sign_BYTES];
	char *hex = arena_alloc(arena, 2 * sizeof signature);

	crypto_sign_detached(signature, NULL, (const uint8_t *)statement, strlen(statement),
			     secret_key);
	return sodium_bin2hex(hex, 2 * sizeof signature + 1, signature, sizeof signature);
}
