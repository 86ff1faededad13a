/* Enough to recognise a credential's value again without keeping it, for audit/redact/. */
#pragma once

#include "common/wire.h"
#include "model/spec.h"

/* A shorter value is part of ordinary words, and hiding it would only garble them. */
#define SHORTEST_SECRET 4
#define SECRET_START_LENGTH 64

/* Keyed hashes: of how it starts, which is quick to look for, and of all of it. */
struct secret {
	uint64_t length, start, whole; /* `whole` is 0 in a state file of version 1 */
	const char *name;
};
typedef LIST(struct secret) secrets;

/* Call this once, before the rest. */
void secrets_use_key(const uint8_t *redaction_key);
uint64_t secret_hash(const char *text, size_t size);

/*
 * False if the value is too short. White space at its ends is left out, as people do in typing it.
 */
MUST_USE bool secret_of(const struct variable *variable, struct secret *secret);
/* A client that takes a value for a host's name may write it in lower case. Otherwise the value. */
const char *secret_as_host(struct arena *arena, const char *value);
/* Adds the credentials among these, in both forms. True if any was new. */
bool secrets_add_judged(struct arena *arena, secrets *known, variables judged);

/* Between the broker and its helpers. */
void secrets_wire(struct wire *wire, secrets *known);
