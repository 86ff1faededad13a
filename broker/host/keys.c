/* Fingerprints, placeholders, and the seeds of sandboxes' authorities. A seed is a secret. */
#include "broker/host/keys.h"

#include "audit/redact/fingerprint.h"
#include "ipc/handover.h"
#include "model/secrets.h"

#include <sodium.h>

static struct broker_keys keys;

bool keys_read(int handover)
{
	if (sodium_init() < 0 || read(handover, &keys, sizeof keys) != sizeof keys)
		return false;
	secrets_use_key(keys.redaction);
	return true;
}

const char *keys_fingerprint(struct arena *arena, const char *value)
{
	return fingerprint_of(arena, keys.fingerprint, value, strlen(value));
}

static struct placeholder_key machine_key(void)
{
	struct placeholder_key machine;

	memcpy(machine.bytes, keys.redaction, sizeof machine.bytes);
	return machine;
}

struct placeholder_key keys_for_placeholders(uint32_t uid)
{
	const struct placeholder_key machine = machine_key();

	return placeholder_key_of(&machine, uid);
}

const char *keys_placeholder(struct arena *arena, const struct sandbox_info *sandbox,
			     const struct held *held, const char *value)
{
	const bool is_old = sandbox->has_own_placeholders;
	const struct placeholder_key key =
		is_old ? machine_key() : keys_for_placeholders(sandbox->owner.uid);

	return placeholder_make(arena, &key,
				is_old ? arena_copy(arena, sandbox->id, SHORT_ID_LENGTH) : "", held,
				value);
}

struct authority_seed keys_authority_seed(const char *sandbox_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *text = arena_format(&arena, "authority %s", sandbox_id);
	struct authority_seed seed;

	crypto_generichash(seed.bytes, sizeof seed.bytes, (const uint8_t *)text, strlen(text),
			   keys.redaction, sizeof keys.redaction);
	return seed;
}

void keys_copy_fingerprint_key(uint8_t *copy)
{
	memcpy(copy, keys.fingerprint, sizeof keys.fingerprint);
}
