/* Whether one machine's log is whole. It needs only the files and the public key. */
#pragma once

#include "common/hash.h"
#include "launcher/audit/review.h"

#include <sodium.h>

/* A line of the chain. */
struct chain_link {
	uint64_t seq, line;
	const char *file;
	char hash[HASH_TEXT_SIZE];
};
typedef LIST(struct chain_link) links;

/* What the log is held against. */
struct anchors {
	uint8_t key[crypto_sign_PUBLICKEYBYTES];
	const char *key_text;
	links outside; /* checkpoints from the journal, by seq */
	bool partial;  /* the oldest files may be gone */
};

struct fault {
	/* changed, removed, inserted, moved, missing-file, signature, cut or no-key; or NULL */
	const char *kind;
	uint64_t seq, line;
	const char *file, *message;
};

struct verification {
	const struct machine *machine;
	uint64_t records, first_seq, last_seq, signed_seq, unsigned_records, pruned_seq, breaks;
	const char *key;
	struct fault fault; /* the first */
	strings notes;
};

bool signature_holds(const uint8_t *key, const char *statement, const char *hex);
struct verification chain_verify(const struct machine *machine, const struct anchors *anchors);
