/* What can be done with the broker's keys. */
#pragma once

#include "ipc/proxy.h"
#include "model/placeholder.h"

MUST_USE bool keys_read(int handover);

/* "hmac-sha256:...": the same for the same value, and no help in guessing it. */
const char *keys_fingerprint(struct arena *arena, const char *value);
struct placeholder_key keys_for_placeholders(uint32_t uid);
/* What the sandbox sees in place of a held value. */
const char *keys_placeholder(struct arena *arena, const struct sandbox_info *sandbox,
			     const struct held *held, const char *value);
/* The same for each of a sandbox's workers and under any later broker, so nothing is stored. */
struct authority_seed keys_authority_seed(const char *sandbox_id);
/* For a proxy link. */
void keys_copy_fingerprint_key(uint8_t *copy);
