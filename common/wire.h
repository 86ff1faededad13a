/*
 * The wire encoding: little-endian integers, and strings as a length, bytes and a NUL.
 * One codec function both writes and reads a structure, so the two cannot drift apart.
 * Writing never changes the structure. After a failed read, every field reads as empty.
 */
#pragma once

#include "common/arena.h"

struct wire {
	struct arena *arena;
	uint8_t *data;
	size_t size, at;
	bool writing, failed;
};

struct bytes {
	const char *data;
	uint32_t size;
};

/* `room` is a first guess; it grows. With no arena, it only counts the bytes, in `at`. */
struct wire wire_writer(struct arena *arena, size_t room);
struct wire wire_reader(struct arena *arena, void *data, size_t size);
/* Whether everything was read, and nothing is left over. */
MUST_USE bool wire_done(const struct wire *wire);

void wire_u64(struct wire *wire, uint64_t *value);
void wire_i64(struct wire *wire, int64_t *value);
void wire_u32(struct wire *wire, uint32_t *value);
void wire_below(struct wire *wire, uint32_t *value, uint32_t bound);
/* A stored format's version: writes `latest`, and reads any from 1 to that. Returns it. */
uint32_t wire_version(struct wire *wire, uint32_t latest);
/* An enum, by its place in a NULL-terminated table of words or by its word. No other is read. */
void wire_index(struct wire *wire, uint32_t *value, const char *const *words);
void wire_word(struct wire *wire, uint32_t *value, const char *const *words);
/* Up to 8 bytes that a format still has room for: written as zeros, and ignored. */
void wire_unused(struct wire *wire, size_t size);
void wire_bool(struct wire *wire, bool *value);
/* NULL is written as "". What is read points into the wire's data. */
void wire_string(struct wire *wire, const char **text);
void wire_optional(struct wire *wire, const char **text);
/* The same bytes as wire_string, but "" is read as NULL. */
void wire_if_given(struct wire *wire, const char **text);
/* Bytes that may hold a NUL. What is read points into the wire's data. */
void wire_bytes(struct wire *wire, struct bytes *bytes);
void wire_chars(struct wire *wire, char *buffer, size_t size);
void wire_strings(struct wire *wire, strings *list);
void wire_pair(struct wire *wire, struct pair *pair);
void wire_pairs(struct wire *wire, pairs *list);
/* A structure with no pointer in it, between programs of one build. */
void wire_as_it_is(struct wire *wire, void *structure, size_t size);
/* Raw bytes with no length, to end a message with. For writing only. */
void wire_append(struct wire *wire, const void *data, size_t size);

/* A list's length. A false one costs little: no item takes less room than an empty string. */
size_t wire_count(struct wire *wire, size_t count, uint32_t most);

#define WIRE_MANY (1U << 20)

#define WIRE_LIST(wire, list, most, codec)                                                         \
	do {                                                                                       \
		size_t count_ = wire_count(wire, (list).n, most), i_ = 0;                          \
		if (!(wire)->writing)                                                              \
			(list).v = arena_list((wire)->arena, count_, sizeof *(list).v);            \
		for (; i_ < count_ && !(wire)->failed; i_++)                                       \
			codec(wire, &(list).v[i_]);                                                \
		if (!(wire)->writing)                                                              \
			(list).n = i_;                                                             \
	} while (0)

/* Bytes that are to be sent as they are. */
#define WIRE_OF(bytes, count) ((struct wire){ .data = (uint8_t *)(bytes), .at = (count) })

/* Counts first, so that even a large message takes no more memory than its size. */
#define WIRE_ENCODE(arena, codec, value)                                                           \
	({                                                                                         \
		struct wire wire_ = wire_writer(NULL, 0);                                          \
		codec(&wire_, value);                                                              \
		wire_ = wire_writer(arena, wire_.at);                                              \
		codec(&wire_, value);                                                              \
		wire_;                                                                             \
	})
