/* For the broker, which gives out placeholders, and the launcher, which puts them in files. */
#include "model/placeholder.h"

#include <sodium/crypto_generichash.h>
#include <sodium/utils.h>

struct placeholder_key placeholder_key_of(const struct placeholder_key *machine, uint32_t uid)
{
	struct placeholder_key key;

	crypto_generichash(key.bytes, sizeof key.bytes, (const uint8_t *)&uid, sizeof uid,
			   machine->bytes, sizeof machine->bytes);
	return key;
}

void placeholder_wire_key(struct wire *wire, struct placeholder_key *key)
{
	wire_as_it_is(wire, key->bytes, sizeof key->bytes);
}

const char *placeholder_make(struct arena *arena, const struct placeholder_key *key,
			     const char *scope, const struct held *held, const char *value)
{
	OWNED_ARENA struct arena scratch = { 0 }; /* the value is wiped from it at once */
	const char *seed = arena_format(&scratch, "%s %s %s %s", scope, held->name, held->prefix,
					*held->source ? "" : value);
	uint8_t hash[PLACEHOLDER_DIGITS / 2];
	char digits[PLACEHOLDER_DIGITS + 1];

	crypto_generichash(hash, sizeof hash, (const uint8_t *)seed, strlen(seed), key->bytes,
			   sizeof key->bytes);
	sodium_bin2hex(digits, sizeof digits, hash, sizeof hash);
	return arena_format(arena, "%s" PLACEHOLDER_MARK "%s", held->prefix, digits);
}
