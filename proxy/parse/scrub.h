/* Replaces held values in what a host sends back with stand-ins of the same length. Pure. */
#pragma once

#include "common/wire.h"

/* A shorter one would be found in ordinary text. */
#define SHORTEST_SCRUBBED 8

/* A value as it is, or as base64 spells it at one of the three places in a group. */
struct scrub_form {
	const char *text, *stand_in;
	size_t length;
	bool is_base64;
	bool is_administrators;
	/*
	 * In base64, the letter before and the letter after also hold some bits of the value. The
	 * masks select those bits, and `edge_bits` has what the stand-in puts there.
	 */
	uint8_t edge_masks[2], edge_bits[2];
};

struct scrub {
	LIST(struct scrub_form) forms;
	bool starts[UINT8_MAX + 1]; /* the bytes that a spelling of one can begin with */
	size_t longest;
	bool any_has_space, any_is_administrators;
	struct wire held, clean; /* the end of what has come, and the same overwritten */
	size_t passed;		 /* of that, how much has been passed on */
	bool awaits_pause;
};

enum scrub_moment { SCRUB_FLOWING, SCRUB_PAUSED, SCRUB_AT_END };

/* Copies both into the arena. They have one length. */
void scrub_add(struct arena *arena, struct scrub *scrub, const char *value, const char *stand_in,
	       bool is_administrators);
/* For a text that is whole. */
void scrub_text(const struct scrub *scrub, char *text, size_t size);
/*
 * For a stream. Returns what can be passed on, which is good until the next call. It keeps back an
 * end that begins as a value does, until the stream's own end; or if it is too short to tell, until
 * a pause.
 */
const char *scrub_stream(struct scrub *scrub, const char *data, size_t *size,
			 enum scrub_moment moment);
/* Whether a pause would let more through. */
bool scrub_awaits_pause(const struct scrub *scrub);
