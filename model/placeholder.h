/*
 * What a sandbox sees in place of a held value. One user's placeholder for one value is the same in
 * every sandbox, so one that is written to a file or an image works wherever that value is held.
 */
#pragma once

#include "model/held.h"

/* In every placeholder, after the policy's prefix. */
#define PLACEHOLDER_MARK "gangway_held_"
#define PLACEHOLDER_DIGITS 32

/* A user's own. Without it, a placeholder is no help in guessing its value. */
struct placeholder_key {
	uint8_t bytes[16];
};

/* From the machine's redaction key, which no replacement of keys changes under a live sandbox. */
struct placeholder_key placeholder_key_of(const struct placeholder_key *machine, uint32_t uid);
void placeholder_wire_key(struct wire *wire, struct placeholder_key *key);

/*
 * The placeholder of an administrator's file does not depend on the value, so it outlasts a change
 * of that. `scope` is empty, except for a sandbox that release 0.1.0 started, whose
 * placeholders depend on its id.
 */
const char *placeholder_make(struct arena *arena, const struct placeholder_key *key,
			     const char *scope, const struct held *held, const char *value);
