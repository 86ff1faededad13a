/* The end of the chain, and finding it again after a restart. */
#pragma once

#include "common/arena.h"
#include "common/hash.h"

#define LOG_NAME "audit.jsonl"
#define LOG_LINE_START "{\"v\":1,\"seq\":"

struct chain {
	uint64_t seq;
	char head[HASH_TEXT_SIZE]; /* of the last line */
};

struct recovery {
	struct chain chain;
	const char *event; /* the members of a record that must come next, or NULL */
};

/* `saved` is the last checkpoint, which outlives a deleted log. Exits if the log cannot be read. */
struct recovery chain_recover(struct arena *arena, int log, int saved);
void chain_save(int saved, const struct chain *chain);
/* That of the record which the file starts with, or `otherwise`. */
uint64_t chain_first_seq(int log, uint64_t otherwise);
